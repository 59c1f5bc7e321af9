//! The kernel's `%p` forms.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use super::conversion::push_hex;
use super::field::little_endian;
use super::string::write_bytes;
use super::{KernelNames, errno_name};

/// Appends a pointer's own value. `form` is the letter after `%p`, if any.
pub(super) fn write_address(form: Option<char>, address: u64, names: KernelNames<'_>, out: &mut Vec<u8>) {
    match form {
        Some('S' | 'F' | 'B' | 's' | 'f') => match names(address) {
            Some((name, offset)) => {
                out.extend_from_slice(name.as_bytes());
                if matches!(form, Some('S' | 'F' | 'B')) {
                    out.push(b'+');
                    push_hex(out, offset);
                }
            }
            None => push_hex(out, address),
        },
        Some('e') if (-4095..0).contains(&(address as i64)) => {
            out.extend(errno_name(address as i64).unwrap_or_else(|| (address as i64).to_string()).bytes());
        }
        _ if address == 0 => out.extend_from_slice(b"(nil)"),
        _ => push_hex(out, address),
    }
}

/// Whether [`write_pointee`] knows a form.
pub(super) fn has_pointee(form: &str) -> bool {
    ["I4", "i4", "I6", "i6", "IS", "iS", "M", "m", "U", "a"].iter().any(|known| form.starts_with(known))
}

/// Appends what a pointer points to: a network address, a UUID or a physical address.
/// Gives `None`, and appends nothing, if the bytes hold no such thing.
pub(super) fn write_pointee(form: &str, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match form.as_bytes() {
        [_, b'4', ..] => write_ipv4(form, *bytes.first_chunk()?, out),
        [_, b'6', ..] => write_ipv6(form, *bytes.first_chunk()?, out),
        [_, b'S', ..] => write_socket_address(form, bytes, out)?,
        [b'M' | b'm', ..] => write_mac(form, *bytes.first_chunk()?, out),
        [b'U', ..] => write_uuid(form, *bytes.first_chunk()?, out),
        _ => write!(out, "0x{:0digits$x}", little_endian(bytes), digits = 2 * bytes.len().min(8)).ok()?,
    }
    Some(())
}

fn write_ipv4(form: &str, mut address: [u8; 4], out: &mut Vec<u8>) {
    if form.contains(['h', 'l']) {
        address.reverse();
    }
    let [a, b, c, d] = address;
    let _ = match form.starts_with('i') {
        true => write!(out, "{a:03}.{b:03}.{c:03}.{d:03}"),
        false => write!(out, "{}", Ipv4Addr::from(address)),
    };
}

fn write_ipv6(form: &str, address: [u8; 16], out: &mut Vec<u8>) {
    if form.starts_with('i') {
        write_bytes(&address, "", out);
    } else if form.contains('c') {
        let _ = write!(out, "{}", Ipv6Addr::from(address));
    } else {
        write_groups(&address, &[2; 8], b':', out);
    }
}

fn write_socket_address(form: &str, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (&[family, 0, port @ ..], rest) = bytes.split_first_chunk::<4>()? else { return None };
    let with_port = form.contains('p');
    match family.into() {
        libc::AF_INET => write_ipv4(form, *rest.first_chunk()?, out),
        libc::AF_INET6 => {
            let address = *rest.get(4..)?.first_chunk()?;
            out.extend(with_port.then_some(b'['));
            write_ipv6(form, address, out);
            out.extend(with_port.then_some(b']'));
        }
        _ => return None,
    }
    if with_port { write!(out, ":{}", u16::from_be_bytes(port)).ok() } else { Some(()) }
}

fn write_mac(form: &str, mut address: [u8; 6], out: &mut Vec<u8>) {
    if form.ends_with('R') {
        address.reverse();
    }
    let separator = match form {
        "MF" => "-",
        _ if form.starts_with('m') => "",
        _ => ":",
    };
    write_bytes(&address, separator, out);
}

fn write_uuid(form: &str, mut uuid: [u8; 16], out: &mut Vec<u8>) {
    if form.ends_with(['l', 'L']) {
        [0..4, 4..6, 6..8].into_iter().for_each(|group| uuid[group].reverse());
    }
    let start = out.len();
    write_groups(&uuid, &[4, 2, 2, 2, 6], b'-', out);
    if form.ends_with(['B', 'L']) {
        out[start..].make_ascii_uppercase();
    }
}

fn write_groups(mut bytes: &[u8], sizes: &[usize], separator: u8, out: &mut Vec<u8>) {
    for &size in sizes {
        write_bytes(bytes.split_off(..size).unwrap_or_default(), "", out);
        out.extend((!bytes.is_empty()).then_some(separator));
    }
}
