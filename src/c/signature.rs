//! A function's parameters and result, as far as they decide whether a call compiles.

use super::ParsedFile;
use super::body::Reference;
use super::item::ItemKind;
use super::keywords::{is_basic_type, is_tag};
use super::lexer::{TokenKey, TokenSlice, is};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Type {
    Void,
    Number,
    /// To a structure or union with this tag, if that is known.
    Pointer {
        tag: Option<TokenKey>,
        stars: usize,
        is_const: bool,
    },
    /// A typedef's name, or a macro's parameter.
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Signature {
    result: Type,
    parameters: Vec<Type>,
    is_variadic: bool,
}

pub(crate) struct Call {
    is_statement: bool,
    /// By argument: whether it may point to something constant.
    has_const: Vec<bool>,
}

fn type_of(code: TokenSlice) -> Type {
    let has = |fits: fn(TokenKey) -> bool| code.find(fits) < code.end;
    let stars = code.steps().filter(|&at| is!(code.word(at), "*" | "[")).count();
    let tag = code.find(is_tag);
    match stars {
        _ if has(|word| is!(word, "(")) => Type::Unknown,
        0 if has(|word| is!(word, "void")) => Type::Void,
        0 if has(|word| {
            is_basic_type(word) && !is!(word, "bool")
                || is!(word, "enum" | "u8" | "u16" | "u32" | "u64" | "size_t")
        }) =>
        {
            Type::Number
        }
        0 => Type::Unknown,
        _ => Type::Pointer {
            tag: (tag < code.end).then(|| code.word(tag + 1)),
            stars,
            is_const: code.find(|word| is!(word, "const")) < code.find(|word| is!(word, "*" | "[")),
        },
    }
}

impl Type {
    /// Whether a compiler objects when a value of this type is given for the other.
    fn conflicts_with(self, expected: Type) -> bool {
        match (self, expected) {
            (
                Type::Pointer { tag, stars, is_const },
                Type::Pointer { tag: other, stars: others, is_const: keeps_const },
            ) => {
                is_const && !keeps_const
                    || tag.is_some() && other.is_some() && (tag, stars) != (other, others)
            }
            (Type::Number, Type::Pointer { .. }) | (Type::Pointer { .. }, Type::Number) => true,
            (Type::Void, expected) => expected != Type::Void,
            _ => false,
        }
    }
}

impl ParsedFile {
    pub(crate) fn describe_call(&self, item: usize, used: &Reference) -> Option<Call> {
        let item = &self.items[item];
        let code = TokenSlice::new(&self.tokens.all, &(item.name_token..item.body.end));
        let is_declared_const = |name: TokenKey| {
            let declares = |at: usize| {
                code.part(at, code.end)
                    .steps()
                    .take(5)
                    .take_while(|&at| !is!(code.word(at), "," | ";" | ")"))
                    .any(|at| code.word(at) == name)
            };
            (code.start..used.token_index as usize)
                .any(|at| is!(code.word(at), "const") && declares(at))
        };
        let has_const = |argument: TokenSlice| argument.bare_name().is_some_and(is_declared_const);
        let has_const =
            code.inside(used.token_index as usize + 1).split_at_commas().map(has_const).collect();
        used.argument_count.map(|_| Call { is_statement: used.is_statement, has_const })
    }

    /// `None` for data, and for a macro without parameters.
    pub(crate) fn parse_signature(&self, item: usize) -> Option<Signature> {
        let (all, item) = (&self.tokens.all[..], &self.items[item]);
        let list = TokenSlice::new(all, item.parameters.as_ref()?);
        let is_variadic = is!(list.word(list.end.wrapping_sub(1)), ".");
        let mut parameters: Vec<Type> = list.split_at_commas().map(type_of).collect();
        if is_variadic || parameters == [Type::Void] {
            parameters.pop();
        }
        let result = if item.kind == ItemKind::Macro {
            Type::Unknown
        } else {
            type_of(TokenSlice::new(all, &item.heading))
        };
        Some(Signature { result, parameters, is_variadic })
    }
}

impl Signature {
    fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || self.is_variadic && count > self.parameters.len()
    }

    /// Describes how this stub differs from `real` in a way that affects `call`, or any call if
    /// `call` is `None`.
    pub(crate) fn describe_mismatch(
        &self,
        real: &Signature,
        call: Option<&Call>,
    ) -> Option<String> {
        let count = call.map_or(real.parameters.len(), |call| call.has_const.len());
        let given = |(position, &declared): (usize, &Type)| match declared {
            Type::Pointer { tag, stars, is_const } => Type::Pointer {
                tag,
                stars,
                is_const: is_const && call.is_none_or(|call| call.has_const[position]),
            },
            other => other,
        };
        let mut pairs = real.parameters.iter().enumerate().map(given).zip(&self.parameters);
        if !real.takes(count) {
            None
        } else if !self.takes(count) {
            Some(format!(
                "it takes {}, not {count}",
                crate::base::format_count(self.parameters.len(), "argument")
            ))
        } else if call.is_none_or(|call| !call.is_statement)
            && self.result.conflicts_with(real.result)
        {
            Some("its result has another type".into())
        } else {
            let position = pairs.position(|(given, expected)| given.conflicts_with(*expected))?;
            Some(format!("its parameter {} has another type", position + 1))
        }
    }
}
