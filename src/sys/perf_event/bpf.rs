//! The BPF programs that are loaded. Asking for them takes a small part of the time that reading kallsyms does.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

const PROG_GET_NEXT_ID: i32 = 11;
const PROG_GET_FD_BY_ID: i32 = 13;
const OBJ_GET_INFO_BY_FD: i32 = 15;
const BTF_GET_FD_BY_ID: i32 = 19;

/// The kernel's description of a program, with offsets into `data` in place of its pointers.
#[derive(Debug)]
pub struct Program {
    pub info: Vec<u8>,
    /// For each of its functions: the address, size, type and tag.
    pub data: Vec<u8>,
}

/// `struct bpf_prog_info`, up to the last field that is used here.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct ProgramInfo {
    unused: [u64; 13],
    address_count: u32,
    length_count: u32,
    addresses: u64,
    lengths: u64,
    btf_id: u32,
    function_info_size: u32,
    function_infos: u64,
    function_info_count: u32,
    line_info_count: u32,
    line_infos: [u64; 3],
    line_info_size: u32,
    tag_count: u32,
    tags: u64,
}

/// For the commands that take an id, and give the next id or a descriptor.
fn by_id(command: i32, id: u32) -> Option<(i32, u32)> {
    let mut attr = [id, 0, 0];
    // SAFETY: these commands use only the three words that they are given.
    let result = unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_mut_ptr(), size_of_val(&attr)) };
    (result >= 0).then_some((result as i32, attr[1]))
}

fn open(command: i32, id: u32) -> Option<OwnedFd> {
    // SAFETY: the descriptor is new, so nothing else owns it.
    by_id(command, id).map(|(fd, _)| unsafe { OwnedFd::from_raw_fd(fd) })
}

/// # Safety
/// Each address in `info` must be of writable memory with room for the count that goes with it.
unsafe fn fill(object: &OwnedFd, info: &mut [u8]) -> Option<()> {
    let mut attr = [object.as_raw_fd() as u64 | (info.len() as u64) << 32, info.as_mut_ptr() as u64];
    // SAFETY: the kernel writes at most `info.len()` bytes to `info`, and the caller vouches for the rest.
    (unsafe { libc::syscall(libc::SYS_bpf, OBJ_GET_INFO_BY_FD, attr.as_mut_ptr(), size_of_val(&attr)) } == 0)
        .then_some(())
}

/// Nothing, for a user who may not see them.
pub fn programs() -> impl Iterator<Item = Program> {
    let next = |id: u32| by_id(PROG_GET_NEXT_ID, id).map(|(_, next)| next);
    std::iter::successors(next(0), move |&id| next(id)).filter_map(program)
}

fn program(id: u32) -> Option<Program> {
    let program = open(PROG_GET_FD_BY_ID, id)?;
    let mut sizes = ProgramInfo::new_zeroed();
    // SAFETY: every count is zero.
    unsafe { fill(&program, sizes.as_mut_bytes()) }?;
    let count = Some(sizes.address_count).filter(|&count| count != 0)?;
    let mut data = vec![0_u8; count as usize * 28];
    let [addresses, tags, function_infos, lengths] = [0, 8, 16, 24].map(|start| start * u64::from(count));
    let base = data.as_mut_ptr() as u64;
    let mut info = ProgramInfo {
        addresses: base + addresses,
        tags: base + tags,
        function_infos: base + function_infos,
        lengths: base + lengths,
        function_info_size: 8,
        address_count: count,
        tag_count: count,
        function_info_count: count,
        length_count: count,
        ..ProgramInfo::new_zeroed()
    };
    // SAFETY: `data` has room for `count` elements of each array: three of 8 bytes and one of 4.
    unsafe { fill(&program, info.as_mut_bytes()) }?;
    // The kernel clears the pointer for a user who may not see addresses.
    let shown = ProgramInfo { addresses, tags, function_infos, lengths, ..info };
    (info.addresses != 0).then(|| Program { info: shown.as_bytes().to_vec(), data })
}

/// The type information with this id.
pub fn btf(id: u32) -> Option<Vec<u8>> {
    let btf = open(BTF_GET_FD_BY_ID, id)?;
    // `struct bpf_btf_info` starts with an address and a 32-bit size.
    let mut info = [0_u64; 2];
    // SAFETY: the size is zero.
    unsafe { fill(&btf, info.as_mut_bytes()) }?;
    let mut bytes = vec![0_u8; info[1] as u32 as usize];
    info = [bytes.as_mut_ptr() as u64, bytes.len() as u64];
    // SAFETY: the address and size are those of `bytes`.
    unsafe { fill(&btf, info.as_mut_bytes()) }?;
    Some(bytes)
}
