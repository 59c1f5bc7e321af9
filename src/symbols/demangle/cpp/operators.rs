//! The ABI's codes for operators and built-in types.

/// The operator's spelling, and how many operands it takes in an expression.
pub fn operator(code: &str) -> Option<(&'static str, u8)> {
    const OPERATORS: [(&str, &str, u8); 53] = [
        ("nw", "new", 3),
        ("na", "new[]", 3),
        ("dl", "delete ", 1),
        ("da", "delete[] ", 1),
        ("aw", "co_await ", 1),
        ("ps", "+", 1),
        ("ng", "-", 1),
        ("ad", "&", 1),
        ("de", "*", 1),
        ("co", "~", 1),
        ("nt", "!", 1),
        ("pp", "++", 1),
        ("mm", "--", 1),
        ("pl", "+", 2),
        ("mi", "-", 2),
        ("ml", "*", 2),
        ("dv", "/", 2),
        ("rm", "%", 2),
        ("an", "&", 2),
        ("or", "|", 2),
        ("eo", "^", 2),
        ("aS", "=", 2),
        ("pL", "+=", 2),
        ("mI", "-=", 2),
        ("mL", "*=", 2),
        ("dV", "/=", 2),
        ("rM", "%=", 2),
        ("aN", "&=", 2),
        ("oR", "|=", 2),
        ("eO", "^=", 2),
        ("ls", "<<", 2),
        ("rs", ">>", 2),
        ("lS", "<<=", 2),
        ("rS", ">>=", 2),
        ("eq", "==", 2),
        ("ne", "!=", 2),
        ("lt", "<", 2),
        ("gt", ">", 2),
        ("le", "<=", 2),
        ("ge", ">=", 2),
        ("ss", "<=>", 2),
        ("aa", "&&", 2),
        ("oo", "||", 2),
        ("cm", ",", 2),
        ("pm", "->*", 2),
        ("pt", "->", 2),
        ("dt", ".", 2),
        ("ds", ".*", 2),
        ("cl", "()", 2),
        ("ix", "[]", 2),
        ("qu", "?", 3),
        ("sz", "sizeof ", 1),
        ("az", "alignof ", 1),
    ];
    OPERATORS.iter().find(|(known, ..)| *known == code).map(|&(_, spelling, operands)| (spelling, operands))
}

pub fn builtin(code: u8) -> Option<&'static str> {
    const BY_LETTER: [&str; 26] = [
        "signed char",
        "bool",
        "char",
        "double",
        "long double",
        "float",
        "__float128",
        "unsigned char",
        "int",
        "unsigned int",
        "",
        "long",
        "unsigned long",
        "__int128",
        "unsigned __int128",
        "",
        "",
        "",
        "short",
        "unsigned short",
        "",
        "void",
        "wchar_t",
        "long long",
        "unsigned long long",
        "...",
    ];
    BY_LETTER.get(usize::from(code.wrapping_sub(b'a'))).copied().filter(|name| !name.is_empty())
}

/// The letter after `D`.
pub fn later_builtin(code: u8) -> Option<&'static str> {
    Some(match code {
        b'a' => "auto",
        b'c' => "decltype(auto)",
        b'd' => "decimal64",
        b'e' => "decimal128",
        b'f' => "decimal32",
        b'h' => "half",
        b'i' => "char32_t",
        b'n' => "decltype(nullptr)",
        b's' => "char16_t",
        b'u' => "char8_t",
        _ => return None,
    })
}

/// The letter after `S`: the usual spelling, the one before a constructor, and the constructor's name.
pub fn abbreviation(code: u8) -> Option<[&'static str; 3]> {
    Some(match code {
        b'a' => ["std::allocator", "std::allocator", "allocator"],
        b'b' => ["std::basic_string", "std::basic_string", "basic_string"],
        b's' => {
            ["std::string", "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "basic_string"]
        }
        b'i' => ["std::istream", "std::basic_istream<char, std::char_traits<char> >", "basic_istream"],
        b'o' => ["std::ostream", "std::basic_ostream<char, std::char_traits<char> >", "basic_ostream"],
        b'd' => ["std::iostream", "std::basic_iostream<char, std::char_traits<char> >", "basic_iostream"],
        _ => return None,
    })
}
