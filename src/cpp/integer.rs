//! The integers of `#if` expressions, which have the type `intmax_t` or `uintmax_t`.

use super::operator::Operator;
use serde::{Deserialize, Serialize};

/// Ordered so that the common type of two operands (C11 6.3.1.8) is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Signedness {
    Signed,
    /// The signedness depends on a macro or on a compiler flag such as `-funsigned-char`.
    Unknown,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Integer {
    /// The value in two's complement.
    pub(crate) bits: u64,
    pub(crate) signedness: Signedness,
}

impl From<i64> for Integer {
    fn from(value: i64) -> Self {
        Integer { bits: value.cast_unsigned(), signedness: Signedness::Signed }
    }
}

impl From<bool> for Integer {
    fn from(value: bool) -> Self {
        Integer::from(i64::from(value))
    }
}

/// The parts of an integer literal.
pub(super) struct IntegerLiteral<'a> {
    digits: &'a str,
    radix: u32,
    has_unsigned_suffix: bool,
}

impl IntegerLiteral<'_> {
    /// Returns `None` if `text` has an invalid digit or suffix.
    pub(super) fn parse(text: &str) -> Option<IntegerLiteral<'_>> {
        let (body, radix) = match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => (&text[2..], 16),
            [b'0', b'b' | b'B', ..] => (&text[2..], 2),
            [b'0', ..] => (text, 8),
            _ => (text, 10),
        };
        let (digits, suffix) =
            body.split_at(body.find(|c: char| !c.is_digit(radix)).unwrap_or(body.len()));
        let size = suffix.strip_prefix(['u', 'U']).or(suffix.strip_suffix(['u', 'U']));
        let is_valid = !digits.is_empty()
            && matches!(size.unwrap_or(suffix), "" | "l" | "L" | "ll" | "LL" | "wb" | "WB");
        is_valid.then_some(IntegerLiteral { digits, radix, has_unsigned_suffix: size.is_some() })
    }
}

impl Integer {
    /// Returns `None` unless `text` is an integer literal that fits in 64 bits.
    pub(crate) fn parse(text: &str) -> Option<Integer> {
        let literal = IntegerLiteral::parse(text)?;
        let bits = u64::from_str_radix(literal.digits, literal.radix).ok()?;
        let is_unsigned = literal.has_unsigned_suffix || bits.cast_signed() < 0;
        let signedness = if is_unsigned { Signedness::Unsigned } else { Signedness::Signed };
        Some(Integer { bits, signedness })
    }

    /// Parses the text between the quotes of a character constant. Returns `None` unless it is
    /// one ASCII character, since other values depend on the target.
    pub(super) fn parse_character(text: &str) -> Option<Integer> {
        let code = match text.as_bytes() {
            [byte] => *byte,
            [b'\\', b'x', ..] => u8::from_str_radix(&text[2..], 16).ok()?,
            [b'\\', b'0'..=b'7', ..] if text.len() <= 4 => {
                u8::from_str_radix(&text[1..], 8).ok()?
            }
            [b'\\', b'a'] => 7,
            [b'\\', b'b'] => 8,
            [b'\\', b't'] => b'\t',
            [b'\\', b'n'] => b'\n',
            [b'\\', b'v'] => 11,
            [b'\\', b'f'] => 12,
            [b'\\', b'r'] => b'\r',
            [b'\\', byte @ (b'\\' | b'\'' | b'"' | b'?')] => *byte,
            _ => return None,
        };
        code.is_ascii().then_some(Integer { bits: code.into(), signedness: Signedness::Unknown })
    }

    pub(crate) fn is_true(self) -> bool {
        self.bits != 0
    }

    /// Converts to the common type with an operand of `signedness`.
    pub(super) fn convert(self, signedness: Signedness) -> Integer {
        Integer { bits: self.bits, signedness: self.signedness.max(signedness) }
    }

    /// Returns `None` for a division by zero, for a shift count outside `0..64`, on which gcc and
    /// clang disagree, and for a result that depends on [`Signedness::Unknown`].
    pub(crate) fn apply(self, operator: Operator, right: Integer) -> Option<Integer> {
        let signedness = match operator {
            Operator::ShiftLeft | Operator::ShiftRight => self.signedness,
            _ => self.signedness.max(right.signedness),
        };
        let as_signed = || {
            apply_operator(
                operator,
                self.bits.cast_signed().into(),
                right.bits.cast_signed().into(),
            )
        };
        let as_unsigned = || apply_operator(operator, self.bits.into(), right.bits.into());
        let bits = match signedness {
            Signedness::Signed => as_signed()?,
            Signedness::Unsigned => as_unsigned()?,
            Signedness::Unknown => as_signed().filter(|&bits| Some(bits) == as_unsigned())?,
        };
        Some(match operator {
            Operator::Or | Operator::And | Operator::Compare(_) => Integer::from(bits != 0),
            _ => Integer { bits, signedness },
        })
    }
}

/// Returns the low 64 bits of the result. gcc and clang both wrap on a signed overflow.
fn apply_operator(operator: Operator, left: i128, right: i128) -> Option<u64> {
    let result = match operator {
        Operator::Or => (left != 0 || right != 0).into(),
        Operator::And => (left != 0 && right != 0).into(),
        Operator::Compare(relation) => relation.is_satisfied_by(left.cmp(&right)).into(),
        Operator::BitOr => left | right,
        Operator::BitXor => left ^ right,
        Operator::BitAnd => left & right,
        Operator::ShiftLeft | Operator::ShiftRight if !(0..64).contains(&right) => return None,
        Operator::ShiftLeft => left << right,
        Operator::ShiftRight => left >> right,
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left.wrapping_mul(right),
        Operator::Divide => left.checked_div(right)?,
        Operator::Remainder => left.checked_rem(right)?,
    };
    Some(result as u64)
}
