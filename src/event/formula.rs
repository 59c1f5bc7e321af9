//! The arithmetic of metrics: `a / b`, `min(a, b)`, `a if #SMT_on else b`, and references to other metrics.

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashMap;

/// Parentheses and references together. Intel's deepest formulas reach about 40.
const DEEPEST: usize = 200;
/// From the loosest binding to the tightest.
const OPERATORS: [&str; 6] = ["|", "^", "&", "<>", "+-", "*/%"];

/// What the names in a formula mean on this machine.
pub trait Names<'a> {
    /// The formula of another metric.
    fn metric(&self, name: &str) -> Option<&'a str>;
    /// The value of `#name`, or of a function of a name such as `has_event(name)`.
    fn constant(&self, function: &str, name: &str) -> Option<f64>;
}

/// Operands are indexes of earlier nodes.
#[derive(Clone, Debug)]
enum Node {
    Number(f64),
    Seconds,
    Event(String),
    /// An error only if the result depends on it.
    Unknown(String),
    /// An operator's own sign, or the first letter that tells `min`, `max` and `d_ratio` apart: `i`, `a` or `d`.
    Binary(char, usize, usize),
    Choice {
        condition: usize,
        then: usize,
        otherwise: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Formula {
    nodes: Vec<Node>,
    root: usize,
}

impl Formula {
    pub fn parse<'a>(text: &'a str, names: &dyn Names<'a>) -> Result<Self> {
        let mut parser = Parser { rest: "", names, nodes: Vec::new(), metrics: HashMap::new(), depth: 0 };
        let root = parser.whole(text)?;
        Ok(Self { nodes: parser.nodes, root })
    }

    /// The events that the result depends on, in the syntax of `-e`.
    pub fn events(&self) -> Result<Vec<&str>> {
        let mut needed = vec![false; self.nodes.len()];
        needed[self.root] = true;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            match *node {
                _ if !needed[index] => {}
                Node::Binary(_, a, b) => (needed[a], needed[b]) = (true, true),
                Node::Choice { condition, then, otherwise } => {
                    (needed[condition], needed[then], needed[otherwise]) = (true, true, true);
                }
                Node::Unknown(ref name) => bail!("the value of {name} is unknown on this machine"),
                _ => {}
            }
        }
        let mut events = Vec::new();
        for (node, _) in self.nodes.iter().zip(needed).filter(|(_, needed)| *needed) {
            match node {
                Node::Event(name) if !events.contains(&&**name) => events.push(&**name),
                _ => {}
            }
        }
        Ok(events)
    }

    /// `None` if a count is missing or a divisor is zero.
    pub fn evaluate(&self, seconds: f64, count: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Number(number) => number,
                Node::Seconds => seconds,
                Node::Event(ref name) => count(name).unwrap_or(f64::NAN),
                Node::Unknown(_) => f64::NAN,
                Node::Binary(operator, a, b) => apply(operator, values[a], values[b]),
                Node::Choice { condition, .. } if values[condition].is_nan() => f64::NAN,
                Node::Choice { condition, then, otherwise } => {
                    values[if values[condition] != 0.0 { then } else { otherwise }]
                }
            });
        }
        Some(values[self.root]).filter(|value| value.is_finite())
    }
}

fn apply(operator: char, a: f64, b: f64) -> f64 {
    let (x, y) = (a != 0.0, b != 0.0);
    match operator {
        _ if a.is_nan() || b.is_nan() => f64::NAN,
        '+' => a + b,
        '-' => a - b,
        '*' => a * b,
        '/' | 'd' if y => a / b,
        'd' => 0.0,
        '%' => a.trunc() % b.trunc(),
        '<' => f64::from(a < b),
        '>' => f64::from(a > b),
        '&' => f64::from(x && y),
        '|' => f64::from(x || y),
        '^' => f64::from(x != y),
        'i' => a.min(b),
        'a' => a.max(b),
        _ => f64::NAN,
    }
}

struct Parser<'a, 'n> {
    rest: &'a str,
    names: &'n dyn Names<'a>,
    nodes: Vec<Node>,
    /// Each metric is parsed once however often it is used. `None` marks one that is being parsed.
    metrics: HashMap<String, Option<usize>>,
    depth: usize,
}

impl<'a> Parser<'a, '_> {
    fn whole(&mut self, text: &'a str) -> Result<usize> {
        let outer = std::mem::replace(&mut self.rest, text);
        let root = self.choice()?;
        ensure!(self.rest.trim().is_empty(), "expected an operator at '{:.20}'", self.rest.trim());
        self.rest = outer;
        Ok(root)
    }

    /// Folds what is constant, so that the events of a branch not taken are not counted.
    fn add(&mut self, node: Node) -> usize {
        let constant = |index: usize| if let Node::Number(number) = self.nodes[index] { Some(number) } else { None };
        let node = match node {
            Node::Binary(operator, a, b) => {
                constant(a).zip(constant(b)).map_or(node, |(a, b)| Node::Number(apply(operator, a, b)))
            }
            Node::Choice { condition, then, otherwise } => match constant(condition) {
                Some(value) => return if value != 0.0 { then } else { otherwise },
                None => node,
            },
            _ => node,
        };
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn eat(&mut self, marks: &str) -> Option<char> {
        let mut characters = self.rest.trim_start().chars();
        characters.next().filter(|mark| marks.contains(*mark)).inspect(|_| self.rest = characters.as_str())
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        self.eat(mark).map(drop).with_context(|| format!("expected '{mark}' at '{:.20}'", self.rest.trim()))
    }

    /// A name, without the backslashes that protect its signs, and with `@` as the slash that it stands for.
    fn name(&mut self) -> String {
        let (mut name, mut characters) = (String::new(), self.rest.trim_start().chars());
        loop {
            self.rest = characters.as_str();
            match characters.next() {
                Some('\\') => name.extend(characters.next()),
                Some('@') => name.push('/'),
                Some(letter) if letter.is_ascii_alphanumeric() || "_.:?".contains(letter) => name.push(letter),
                Some('-') if name.ends_with('e') && name[..name.len() - 1].parse::<f64>().is_ok() => name.push('-'),
                _ => return name,
            }
        }
    }

    fn keyword(&mut self, word: &str) -> bool {
        let before = self.rest;
        let found = self.name() == word;
        if !found {
            self.rest = before;
        }
        found
    }

    fn deeper(&mut self, parse: impl FnOnce(&mut Self) -> Result<usize>) -> Result<usize> {
        self.depth += 1;
        ensure!(self.depth <= DEEPEST, "it nests more than {DEEPEST} deep");
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn choice(&mut self) -> Result<usize> {
        let then = self.binary(0)?;
        if !self.keyword("if") {
            return Ok(then);
        }
        let condition = self.binary(0)?;
        ensure!(self.keyword("else"), "an 'if' lacks its 'else'");
        let otherwise = self.deeper(Self::choice)?;
        Ok(self.add(Node::Choice { condition, then, otherwise }))
    }

    /// Operands joined by operators of this level or tighter ones.
    fn binary(&mut self, loosest: usize) -> Result<usize> {
        let mut left = self.deeper(Self::operand)?;
        while let Some((level, operator)) =
            (loosest..OPERATORS.len()).find_map(|level| Some((level, self.eat(OPERATORS[level])?)))
        {
            let right = self.binary(level + 1)?;
            left = self.add(Node::Binary(operator, left, right));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<usize> {
        let mark = self.eat("(-#");
        if mark == Some('(') {
            let inner = self.choice()?;
            return self.expect(")").map(|()| inner);
        } else if mark == Some('-') {
            let (zero, value) = (self.add(Node::Number(0.0)), self.deeper(Self::operand)?);
            return Ok(self.add(Node::Binary('-', zero, value)));
        }
        let name = self.name();
        ensure!(!name.is_empty(), "expected a number or a name at '{:.20}'", self.rest);
        let node = if mark == Some('#') {
            self.names.constant("#", &name).map_or_else(|| Node::Unknown(format!("#{name}")), Node::Number)
        } else if self.eat("(").is_some() {
            self.call(&name)?
        } else if let Ok(number) = name.parse() {
            Node::Number(number)
        } else if name == "duration_time" {
            Node::Seconds
        } else if let Some(formula) = self.names.metric(&name) {
            return self.reference(name, formula);
        } else {
            Node::Event(name)
        };
        Ok(self.add(node))
    }

    fn call(&mut self, function: &str) -> Result<Node> {
        let node = match [("min", 'i'), ("max", 'a'), ("d_ratio", 'd')].into_iter().find(|(name, _)| *name == function)
        {
            Some((_, operator)) => {
                let first = self.choice()?;
                self.expect(",")?;
                Node::Binary(operator, first, self.choice()?)
            }
            None => {
                let name = self.name();
                self.names
                    .constant(function, &name)
                    .map_or_else(|| Node::Unknown(format!("{function}({name})")), Node::Number)
            }
        };
        self.expect(")").map(|()| node)
    }

    fn reference(&mut self, name: String, formula: &'a str) -> Result<usize> {
        if let Some(known) = self.metrics.get(&name) {
            return known.with_context(|| format!("'{name}' is defined by itself"));
        }
        self.metrics.insert(name.clone(), None);
        let root = self.whole(formula)?;
        self.metrics.insert(name, Some(root));
        Ok(root)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    struct Sample;

    impl Names<'_> for Sample {
        fn metric(&self, name: &str) -> Option<&'static str> {
            [("twice", "2 * a"), ("ring", "1 + ring")]
                .into_iter()
                .find(|(known, _)| *known == name)
                .map(|(_, formula)| formula)
        }

        fn constant(&self, _: &str, name: &str) -> Option<f64> {
            (name == "on").then_some(1.0)
        }
    }

    #[test]
    fn formulas_have_their_usual_values() {
        for (text, expected) in [
            ("1 + 2 * 3 - 4 / 2 - 1", Some(4.0)),
            ("twice / duration_time", Some(40.0)),
            ("min(a, 3) + max(-a, 1e-1 * 10) + 7 % 4", Some(7.0)),
            ("1 if a < 5 else 2 if a > 5 & 1 else 3", Some(2.0)),
            ("d_ratio(a, 0)", Some(0.0)),
            ("a / 0", None),
            ("max(missing, 0)", None),
        ] {
            let value = Formula::parse(text, &Sample).unwrap().evaluate(0.5, |name| (name == "a").then_some(10.0));
            assert_eq!(value, expected, "{text}");
        }
    }

    #[test]
    fn only_the_branch_taken_needs_events() {
        let formula = Formula::parse(r"cpu@x\-y\,cmask\=1@k + twice if #on else b / #other", &Sample).unwrap();
        assert_eq!(formula.events().unwrap(), ["cpu/x-y,cmask=1/k", "a"]);
        assert!(Formula::parse("#other", &Sample).unwrap().events().is_err());
    }

    #[test]
    fn cycles_and_deep_nesting_are_refused() {
        for (text, cause) in
            [("ring".into(), "by itself"), ("(".repeat(100_000), "nests"), ("-".repeat(100_000), "nests")]
        {
            assert!(Formula::parse(&text, &Sample).unwrap_err().to_string().contains(cause));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn no_text_panics(text in r"( if | else |min\(|twice|#on|1e|é|[-a1()*/,<@\\]){0,16}") {
            if let Ok(formula) = Formula::parse(&text, &Sample) {
                prop_assert!(formula.evaluate(1.0, |_| Some(2.0)).is_none_or(f64::is_finite));
            }
        }
    }
}
