//! `#if` expressions: syntax tree, parser and validation.

mod ast;
mod parser;
mod validate;

pub(crate) use super::operator::Operator;
pub(crate) use ast::{ConfigPredicate, Expr};
pub use parser::parse;
pub(crate) use validate::parse_condition;
