//! A parsed name. Nodes refer to earlier ones by number, so a substitution costs nothing until it is printed.

pub type Id = u32;

#[derive(Clone, Debug)]
pub enum Node<'a> {
    Name(&'a str),
    Builtin(&'static str),
    /// One of the ABI's abbreviations, and the name that its constructors have.
    Standard(&'static str, &'static str),
    Scoped(Id, Id),
    /// An entity inside a function.
    Local(Id, Id),
    Template(Id, Vec<Id>),
    Operator(&'static str),
    Conversion(Id),
    Constructor(&'a str),
    Destructor(&'a str),
    Lambda(Vec<Id>, u64),
    /// Text, a node, then more text.
    Around(&'static str, Id, &'static str),
    /// A node, text, another node, then more text.
    Pair(Id, &'static str, Id, &'static str),
    /// Text, a number, then `}`.
    Numbered(&'static str, u64),
    /// Comma-separated, between two texts.
    List(&'static str, Vec<Id>, &'static str),
    /// A function's name and its type.
    Encoding(Id, Id),

    Function(Signature),
    Qualified(Id, Qualifiers),
    /// `*`, `&` or `&&`.
    Indirect(Id, &'static str),
    /// The class, then the member's type.
    MemberPointer(Id, Id),
    /// The element, then the length.
    Array(Id, Option<Id>),
    TemplateParameter(usize),
    Pack(Vec<Id>),
    Expansion(Id),

    /// The type, whether it is negative, and the digits.
    Literal(Id, bool, &'a str),
    FunctionParameter(u64),
    Prefix(&'static str, Id),
    Postfix(Id, &'static str),
    Binary(Id, &'static str, Id),
    Conditional(Id, Id, Id),
    /// The callee, then a list.
    Call(Id, Id),
    Cast(Id, Id),
    /// A type, if there is one, then a list.
    Braced(Option<Id>, Id),
    PackSize(Id),
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub result: Option<Id>,
    pub parameters: Vec<Id>,
    pub qualifiers: Qualifiers,
    pub exceptions: Option<Id>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// For a member function: nothing, ` &` or ` &&`.
    pub reference: &'static str,
}

impl Qualifiers {
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        let words = [(self.is_const, " const"), (self.is_volatile, " volatile"), (self.is_restrict, " restrict")];
        words.into_iter().filter_map(|(is_set, word)| is_set.then_some(word))
    }
}
