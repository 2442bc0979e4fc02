//! Finds the accesses to members that can be configured out. An unknown receiver type reports
//! nothing.

use super::error::{BuildErrorKind, EntityKind, PendingError};
use super::{LookupScope, UnitAnalyzer};
use crate::base::Location;
use crate::c::{ItemKind, MemberList, Namespace, Receiver, TokenKey, TypeName};
use crate::logic::Bit;
use crate::project::AnalyzedFile;
use std::rc::Rc;
use std::sync::Arc;

/// The number of typedefs, macros and members through which a type is followed.
const MAX_TYPE_DEPTH: usize = 40;

/// One definition of a structure or union.
#[derive(Clone)]
struct Record {
    code: Arc<AnalyzedFile>,
    /// The token of the opening brace.
    brace: u32,
    /// True where the receiver may have this type.
    may_hold: Bit,
}

impl UnitAnalyzer<'_> {
    pub(super) fn find_member_errors(
        &mut self,
        code: &AnalyzedFile,
        item: usize,
        scope: LookupScope,
    ) -> Vec<PendingError> {
        let source = &code.source;
        let mut errors = Vec::new();
        for token in source.list_member_accesses(source.items[item].body.clone()) {
            let member = source.get_token_key(token);
            let is_conditional_somewhere =
                !self.resolve(Namespace::Member.qualify(member), scope).sites.is_empty();
            if !is_conditional_somewhere
                || source.body(item).parameters.contains(&member)
                    && source.items[item].kind == ItemKind::Macro
            {
                continue;
            }
            let Some(receiver) = source.find_receiver(item, token) else { continue };
            let Some(records) = self.resolve_receiver(&receiver, code, scope, MAX_TYPE_DEPTH)
            else {
                continue;
            };
            let Some((is_missing, lines)) = self.encode_missing_member(&records, member, scope)
            else {
                continue;
            };
            let is_compiled = self.encode_live_token(
                code,
                item,
                token,
                super::reachability::UseKind::Compiled,
                scope,
            );
            let condition = self.and(is_missing, is_compiled);
            if self.can_happen(condition, scope) {
                let error = PendingError::new(
                    Namespace::Member.qualify(member),
                    BuildErrorKind::Undeclared,
                    condition,
                );
                let error = error
                    .with_site(self.locate_token(code, token), source.get_token_text(token).into());
                errors.push(error.with_lines(EntityKind::Member, lines));
            }
        }
        errors
    }

    /// Returns the condition that none of `records` has `member`, and the member's declarations.
    /// Returns `None` if it is never missing, or never declared.
    fn encode_missing_member(
        &mut self,
        records: &[Record],
        member: TokenKey,
        scope: LookupScope,
    ) -> Option<(Bit, Vec<Location>)> {
        let mut is_present = Bit::FALSE;
        let mut lines = Vec::new();
        for record in records {
            let list = self.list_members(record);
            let declaration_count = lines.len();
            for declaration in list.members.iter().filter(|declaration| declaration.name == member)
            {
                let is_omitted =
                    self.translate_token(&record.code, declaration.token_index).is_false;
                let may_hold = self.and(record.may_hold, !is_omitted);
                is_present = self.or(is_present, may_hold);
                if is_present == Bit::TRUE {
                    return None;
                }
                lines.push(self.locate_token(&record.code, declaration.token_index));
            }
            if list.is_incomplete && lines.len() == declaration_count
                || record.code.source.has_omitted_name(member)
            {
                is_present = self.or(is_present, record.may_hold);
            }
        }
        if lines.is_empty() {
            return None;
        }
        // A macro may map the name to another member.
        let resolution = self.resolve(member, scope);
        let macros = resolution
            .list_macros()
            .filter(|definition| definition.get_item().parameters.is_none());
        let is_macro = self.circuit.any(macros.map(|definition| definition.site.may_hold));
        Some((self.and(!is_present, !is_macro), lines))
    }

    fn list_members(&mut self, record: &Record) -> Rc<MemberList> {
        let entry = self.member_lists.entry((record.code.file, record.brace));
        entry.or_insert_with(|| Rc::new(record.code.source.list_members(record.brace))).clone()
    }

    /// Returns every definition that the type of `receiver`, an expression in `code`, may have.
    fn resolve_receiver(
        &mut self,
        receiver: &Receiver,
        code: &AnalyzedFile,
        scope: LookupScope,
        budget: usize,
    ) -> Option<Vec<Record>> {
        let budget = budget.checked_sub(1)?;
        match receiver {
            Receiver::Type(type_name) => self.resolve_type(*type_name, code, scope, budget),
            Receiver::Global(name, argument_type) => {
                if let Some(type_name) = argument_type
                    && self
                        .project
                        .tree
                        .dialect
                        .container_macros
                        .iter()
                        .any(|other| crate::c::compute_token_key(other) == *name)
                {
                    return self.resolve_type(*type_name, code, scope, budget);
                }
                self.resolve_global(*name, scope, budget)
            }
            Receiver::Member(parent, member) => {
                if self
                    .resolve(*member, scope)
                    .list_macros()
                    .any(|definition| definition.get_item().parameters.is_none())
                {
                    return None;
                }
                let mut records = Vec::new();
                for parent in self.resolve_receiver(parent, code, scope, budget)? {
                    let list = self.list_members(&parent);
                    for declaration in
                        list.members.iter().filter(|declaration| declaration.name == *member)
                    {
                        let type_name =
                            parent.code.source.parse_type_name(&declaration.specifiers)?;
                        let inner = self.resolve_type(type_name, &parent.code, scope, budget)?;
                        add_records(&mut records, inner);
                    }
                }
                (!records.is_empty()).then_some(records)
            }
        }
    }

    /// Returns the type of the variable `name`, or that of the result of a function or macro.
    fn resolve_global(
        &mut self,
        name: TokenKey,
        scope: LookupScope,
        budget: usize,
    ) -> Option<Vec<Record>> {
        let resolution = self.resolve(name, scope);
        let mut records = Vec::new();
        for site in resolution.sites.iter().filter(|site| site.may_hold != Bit::FALSE) {
            let (code, item) = self.find_item(site.file, &site.entry)?;
            let receiver = match site.entry.kind {
                ItemKind::Macro => code.source.find_macro_value(item)?,
                kind if kind.is_function_or_variable() => {
                    Receiver::Type(code.source.parse_type_name(&code.source.items[item].heading)?)
                }
                _ => return None,
            };
            add_records(&mut records, self.resolve_receiver(&receiver, &code, scope, budget / 2)?);
        }
        (!records.is_empty()).then_some(records)
    }

    fn resolve_type(
        &mut self,
        type_name: TypeName,
        code: &AnalyzedFile,
        scope: LookupScope,
        budget: usize,
    ) -> Option<Vec<Record>> {
        let name = match type_name {
            TypeName::Anonymous(brace) => {
                let code = self.get_code(code.file);
                return Some(vec![Record { code, brace, may_hold: Bit::TRUE }]);
            }
            TypeName::Tag(tag) => Namespace::Tag.qualify(tag),
            TypeName::Typedef(name) => name,
        };
        // A macro may rename the tag.
        if let TypeName::Tag(tag) = type_name
            && self
                .resolve(tag, scope)
                .list_macros()
                .any(|definition| definition.get_item().parameters.is_none())
        {
            return None;
        }
        let resolution = self.resolve(name, scope);
        let mut records = Vec::new();
        for definition in &resolution.definitions {
            let item = definition.get_item();
            let may_hold = definition.site.may_hold;
            match item.kind {
                ItemKind::Tag if !item.body.is_empty() => {
                    records.push(Record {
                        code: definition.code.clone(),
                        brace: item.body.start,
                        may_hold,
                    });
                }
                ItemKind::Typedef => {
                    let target = definition.code.source.parse_type_name(&item.heading)?;
                    for record in self.resolve_type(
                        target,
                        &definition.code,
                        scope,
                        budget.checked_sub(1)? / 2,
                    )? {
                        records.push(Record {
                            may_hold: self.and(record.may_hold, may_hold),
                            ..record
                        });
                    }
                }
                _ => return None,
            }
        }
        (!records.is_empty()).then_some(records)
    }
}

fn add_records(records: &mut Vec<Record>, new_records: Vec<Record>) {
    for record in new_records {
        let is_same = |other: &Record| {
            (other.code.file, other.brace, other.may_hold)
                == (record.code.file, record.brace, record.may_hold)
        };
        if !records.iter().any(is_same) {
            records.push(record);
        }
    }
}
