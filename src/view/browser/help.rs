//! What the keys do.

use super::popup::Popup;

/// Keys, what they do, and the word for that in the line of hints, if they are in it.
type Binding = (&'static str, &'static str, &'static str);

pub const TABLE: &[Binding] = &[
    ("Enter", "Open the menu; Right and m do too", "menu"),
    ("+", "Expand or collapse one level of the call tree", "expand"),
    ("e c", "Expand all below this line, collapse it", ""),
    ("E C", "Expand all call trees, collapse them", ""),
    ("a", "Annotate the function", "annotate"),
    ("g", "Flame graph", "flame"),
    ("b", "Callers and callees of the function", "callers"),
    ("/", "Filter by name", "filter"),
    ("d t", "Zoom into the binary, into the thread", "zoom"),
    ("k S", "Zoom into the kernel, into the processor socket", ""),
    ("Left Esc", "Zoom out", ""),
    ("Tab", "Next event; Shift-Tab for the one before", ""),
    ("F L", "Percentages of the shown rows or of all, least percentage", ""),
    ("H V", "Column headers, binaries in call trees", ""),
    ("P", "Write the lines to perf.hist.N", ""),
    ("i", "The recording's header, and what is missing from it", ""),
    ("< >", "Move sideways, to read long names", ""),
];

pub const FLAME: &[Binding] = &[
    ("←↑↓→", "Move to a neighbour, the caller or the heaviest callee", "move"),
    ("Enter", "Zoom into the frame, as does a second click", "zoom"),
    ("Esc", "Zoom out, or go back; Home zooms all the way out", "out"),
    ("/", "Mark the frames that have this in their name", "mark"),
    ("a", "Annotate the function", "annotate"),
    ("b", "Callers and callees of the function", "callers"),
    ("Tab", "Next event", ""),
];

pub const NEIGHBOURS: &[Binding] = &[
    ("←→", "Choose the callers or the callees", "side"),
    ("Enter", "Put the selected function in the middle", "follow"),
    ("Esc", "Return to the function before", "return"),
    ("a", "Annotate the selected function", "annotate"),
    ("Tab", "Next event", ""),
];

pub const CODE: &[Binding] = &[
    ("Enter", "Follow the jump or call; Right does too", "follow"),
    ("Left Esc", "Return to the caller, or go back", ""),
    ("H", "The hottest instruction", "hottest"),
    ("Tab", "The next hottest; Shift-Tab for the one before", "next"),
    ("s", "Show or hide the source", "source"),
    ("k l", "Line numbers, each instruction's file and line", ""),
    ("o j", "Addresses, jump arrows", ""),
    ("t", "Percentages, periods or samples", ""),
    ("p b", "Shares of the function or of all, by period or by hits", ""),
    ("/", "Search; n and N find the next and the one before", "search"),
    ("P", "Write the listing to FUNCTION.annotation", ""),
    ("< >", "Move sideways", ""),
];

const LIVE: &[Binding] = &[
    ("f", "Freeze, or go on sampling", "freeze"),
    ("z", "Zero the counts now and at each refresh, or stop that", "zero"),
];

const LAST: &[Binding] =
    &[("?", "This help; h and F1 too", "help"), ("q", "Go back, or quit; Q or Ctrl-C always quits", "quit")];

fn all(view: &'static [Binding], is_live: bool) -> impl Iterator<Item = &'static Binding> {
    view.iter().chain(if is_live { LIVE } else { &[] }).chain(LAST)
}

pub fn popup(view: &'static [Binding], is_live: bool) -> Popup {
    Popup::keys("Help", all(view, is_live).map(|&(keys, text, _)| (keys.to_owned(), text.to_owned())))
}

/// The keys worth showing at all times, with a word each. Those for help and leaving come last.
pub fn hints(
    view: &'static [Binding],
    is_live: bool,
    has_stacks: bool,
    quits: bool,
) -> Vec<(&'static str, &'static str)> {
    let applies = |word: &str| !word.is_empty() && (has_stacks || !matches!(word, "expand" | "flame" | "callers"));
    let worded = |word| if word == "quit" && !quits { "back" } else { word };
    all(view, is_live).filter(|(.., word)| applies(word)).map(|&(keys, _, word)| (keys, worded(word))).collect()
}
