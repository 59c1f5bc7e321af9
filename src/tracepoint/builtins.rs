//! The functions that a `print fmt` may call.

use anyhow::{Context, Result, bail, ensure};

use super::Field;
use super::field::extend;
use super::lexer::Token;
use super::number::{Int, Number};
use super::parser::{Parser, Value};
use super::string::Text;

/// Constants that kernels before 4.2 leave by name in their formats.
pub(super) fn enumerator(name: &str) -> Option<u64> {
    const SOFTIRQS: [&str; 10] =
        ["HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "BLOCK_IOPOLL", "TASKLET", "SCHED", "HRTIMER", "RCU"];
    match name {
        "false" | "NULL" | "HRTIMER_NORESTART" => Some(0),
        "true" | "HRTIMER_RESTART" => Some(1),
        _ => {
            (0..).zip(SOFTIRQS).find(|(_, known)| Some(*known) == name.strip_suffix("_SOFTIRQ")).map(|(value, _)| value)
        }
    }
}

/// A count that only the field's own length limits.
fn all() -> Number {
    Number::constant(i32::MAX as u64, Int::INT)
}

impl Parser<'_> {
    /// Parses the parenthesized arguments of a function.
    pub(super) fn call(&mut self, name: &str) -> Result<Value> {
        if name == "sizeof" {
            return self
                .size_of()
                .map(|size| Value::Number(Number::constant(size as u64, Int::unsigned(self.long_size))));
        }
        self.expect("(")?;
        let value = match name {
            _ if name.starts_with("__print_") => Value::Text(self.printer(name)?),
            _ if name.starts_with("__get_") => self.getter(name)?,
            _ => Value::Number(self.arithmetic(name)?),
        };
        self.expect(")").map(|()| value)
    }

    fn size_of(&mut self) -> Result<usize> {
        if let Some(named) = self.type_in_parentheses(true) {
            let size = if named.is_pointer { Some(self.long_size) } else { named.base.map(|kind| kind.size) };
            return size.context("the size of a type is not in the format");
        }
        self.expect("(")?;
        let size = match self.expression()? {
            Value::Number(number) => number.kind.size,
            other => other.memory()?.size,
        };
        self.expect(")").map(|()| size)
    }

    fn getter(&mut self, name: &str) -> Result<Value> {
        let field = self.field()?.clone();
        Ok(match name.trim_start_matches("__get_").trim_start_matches("rel_") {
            "str" | "dynamic_array" | "sockaddr" => Value::Memory(field, Int::BYTE),
            "dynamic_array_len" => Value::Number(Number::length(field)),
            "bitmask" => Value::Text(Text::Bitmap { bytes: field, bits: all(), as_list: false }),
            "cpumask" => Value::Text(Text::Bitmap { bytes: field, bits: all(), as_list: true }),
            _ => bail!("it calls the kernel's {name}"),
        })
    }

    fn arithmetic(&mut self, name: &str) -> Result<Number> {
        match name {
            "__builtin_expect" => {
                let value = self.expression()?.number()?;
                self.next_number().map(|_| value)
            }
            "__builtin_constant_p" => {
                let is_constant = self.expression()?.number()?.as_constant().is_some();
                Ok(Number::constant(is_constant.into(), Int::INT))
            }
            "__builtin_bswap16" | "__fswab16" => self.expression()?.number()?.swap_bytes(2),
            "__builtin_bswap32" | "__fswab32" => self.expression()?.number()?.swap_bytes(4),
            "__builtin_bswap64" | "__fswab64" => self.expression()?.number()?.swap_bytes(8),
            _ => bail!("it calls the kernel's {name}"),
        }
    }

    fn printer(&mut self, name: &str) -> Result<Text> {
        match name.trim_start_matches("__print_").trim_end_matches("_u64") {
            "symbolic" => {
                let value = self.expression()?.number()?;
                let kind = value.kind;
                let can_match = |constant: &Number| {
                    constant.kind.size <= kind.size || kind.wrap(constant.value(&[])) == constant.value(&[])
                };
                let names = self.names()?.into_iter().filter(|(constant, _)| can_match(constant));
                let names = names.map(|(constant, name)| (extend(constant.value(&[]), kind.size, false), name));
                Ok(Text::Symbolic(value, names.collect()))
            }
            "flags" => {
                let value = self.expression()?.number()?;
                self.expect(",")?;
                let separator = self.string().context("the separator of flags is not a string")?;
                let names = self.names()?.into_iter().map(|(mask, name)| (mask.bits(&[]), name)).collect();
                Ok(Text::Flags { value, separator, names })
            }
            "hex" => self.hex(" "),
            "hex_str" => self.hex(""),
            "array" => {
                let (bytes, count) = (self.expression()?.memory()?, self.next_number()?);
                self.array(bytes, count)
            }
            "dynamic_array" => {
                let bytes = self.field()?.clone();
                self.array(bytes, all())
            }
            _ => bail!("it calls the kernel's {name}"),
        }
    }

    fn next_number(&mut self) -> Result<Number> {
        self.expect(",")?;
        self.expression()?.number()
    }

    fn hex(&mut self, separator: &'static str) -> Result<Text> {
        Ok(Text::Hex { bytes: self.expression()?.memory()?, count: self.next_number()?, separator })
    }

    fn array(&mut self, bytes: Field, count: Number) -> Result<Text> {
        let size = self.next_number()?.as_constant().filter(|size| matches!(size, 1 | 2 | 4 | 8));
        Ok(Text::Array { bytes, count, element_size: size.context("an array's elements have no valid size")? as usize })
    }

    /// Parses `, { 1, "ONE" }, { 2, "TWO" }`.
    fn names(&mut self) -> Result<Vec<(Number, String)>> {
        let mut names = Vec::new();
        while self.eat(",") && self.eat("{") {
            let entry = self.tokens;
            let length = entry.iter().position(|token| *token == Token::Sign("}")).context("'}' is missing")?;
            // An entry with no name ends the table, and one whose constant is unknown can name nothing.
            if let Ok(Value::Number(value)) = self.expression()
                && value.as_constant().is_some()
                && self.eat(",")
                && let Some(name) = self.string()
            {
                names.push((value, name));
            }
            ensure!(self.tokens.len() + length + 1 >= entry.len(), "an entry of a table holds braces");
            self.tokens = &entry[length + 1..];
        }
        Ok(names)
    }
}
