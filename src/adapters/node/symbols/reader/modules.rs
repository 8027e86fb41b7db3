//! Imports and exports, of ES modules and of CommonJS.

use oxc_ast::ast::{
    BindingIdentifier, BindingPattern, ExportDefaultDeclarationKind, Expression, ImportDeclaration,
    ImportDeclarationSpecifier, ModuleDeclaration, ObjectPropertyKind, PropertyKind, VariableDeclarator,
};
use oxc_span::{GetSpan, Span};

use super::{Reader, code};
use crate::adapters::node::symbols::{ALL_EXPORTS, exported};
use crate::analysis::fingerprint::mix;
use crate::analysis::symbols::summary::{EdgeKind, Kind, Reference, Root};

impl Reader<'_> {
    /// Makes `name` another name for something, wherever the statement stands.
    fn alias(&mut self, name: &str, meaning: Reference, span: Span) {
        let line = self.module.line(span);
        let alias = self.summary.define(name, Kind::Alias);
        mix(&mut alias.hashes.interface, &meaning);
        alias.uses.push(meaning.used(EdgeKind::Aliases, line));
    }

    /// Binds `name` to one export of a module, or with an empty one to all of it.
    fn import(&mut self, name: &str, specifier: &str, export: &str, kind: EdgeKind, span: Span) {
        let (meaning, line) = (Reference::new(Root::Specifier(specifier.into()), export), self.module.line(span));
        self.summary.define(name, Kind::Alias);
        let uses = vec![meaning.clone().used(kind, line), meaning.used(EdgeKind::Aliases, line)];
        self.step(&[name], (specifier, export, kind), uses, Some(Vec::new()));
    }

    /// An import for what the module does, or of all that it has. It is both an effect, whose place matters,
    /// and an import like the others.
    fn load(&mut self, specifier: &str, text: String, span: Span) {
        let load =
            Reference::new(Root::Specifier(specifier.into()), "").used(EdgeKind::Imports, self.module.line(span));
        self.step(&[], &text, vec![load.clone()], None);
        self.step(&[], text, vec![load], Some(Vec::new()));
    }

    /// Only a compiler sees it.
    fn typing(&mut self, text: String) {
        mix(&mut self.summary.other_text, text);
    }

    /// TypeScript may drop an import whose names are used only as types.
    fn kind_of_import(&self, local: &BindingIdentifier) -> EdgeKind {
        let mut references = self.module.scoping.get_resolved_references(local.symbol_id());
        let is_kept = !self.is_typescript || references.any(|reference| reference.is_value() && !reference.is_type());
        if is_kept { EdgeKind::Imports } else { EdgeKind::MayImport }
    }

    fn import_declaration(&mut self, import: &ImportDeclaration) {
        let source = import.source.value.as_str();
        if import.with_clause.is_some()
            || import.phase.is_some()
            || import.specifiers.as_ref().is_none_or(|all| all.is_empty())
        {
            self.load(source, code(import), import.span);
        }
        for specifier in import.specifiers.iter().flatten() {
            let export = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(named) => named.imported.name().as_str(),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => "default",
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => "",
            };
            self.import(
                &specifier.local().name,
                source,
                export,
                self.kind_of_import(specifier.local()),
                specifier.span(),
            );
        }
        self.typing(code(import));
    }

    pub(super) fn module_declaration(&mut self, declaration: &ModuleDeclaration) {
        let span = declaration.span();
        match declaration {
            ModuleDeclaration::ImportDeclaration(import) if import.import_kind.is_type() => {
                self.typing(code(&**import))
            }
            ModuleDeclaration::ExportFromDeclaration(export) if export.export_kind.is_type() => {
                self.typing(code(&**export))
            }
            ModuleDeclaration::ExportAllDeclaration(export) if export.export_kind.is_type() => {
                self.typing(code(&**export))
            }
            ModuleDeclaration::TSNamespaceExportDeclaration(export) => self.typing(code(&**export)),
            ModuleDeclaration::ImportDeclaration(import) => self.import_declaration(import),
            ModuleDeclaration::ExportFromDeclaration(export) => {
                for named in &export.specifiers {
                    let kind = if named.export_kind.is_type() { EdgeKind::MayImport } else { EdgeKind::Imports };
                    self.import(
                        &exported(&named.exported.name()),
                        &export.source.value,
                        &named.local.name(),
                        kind,
                        span,
                    );
                }
            }
            ModuleDeclaration::ExportAllDeclaration(export) => match &export.exported {
                Some(name) => self.import(&exported(&name.name()), &export.source.value, "", EdgeKind::Imports, span),
                None => {
                    self.load(&export.source.value, code(&**export), span);
                    self.summary.wildcards.push(export.source.value.to_string());
                }
            },
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                for named in &export.specifiers {
                    let name = exported(&named.exported.name());
                    self.alias(&name, Reference::local(named.local.name().as_str()), span);
                    mix(
                        &mut self.definition(&name).hashes.interface,
                        (export.export_kind.is_type(), named.export_kind.is_type()),
                    );
                }
            }
            ModuleDeclaration::ExportDeclaration(export) => {
                for name in self.declaration(&export.declaration) {
                    self.alias(&exported(&name), Reference::local(name), span);
                }
            }
            ModuleDeclaration::ExportDefaultDeclaration(export) => self.export_default(&export.declaration),
            ModuleDeclaration::TSExportAssignment(export) => self.replace_exports(&export.expression),
        }
    }

    fn export_default(&mut self, declaration: &ExportDefaultDeclarationKind) {
        let name = |id: &Option<BindingIdentifier>| id.as_ref().map_or("default".into(), |id| id.name.to_string());
        let names = match declaration {
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => self.function(&name(&function.id), function),
            ExportDefaultDeclarationKind::ClassDeclaration(class) => self.class(&name(&class.id), class),
            _ if let Some(value) = declaration.as_expression() => {
                self.value("default", None, value);
                vec!["default".into()]
            }
            _ => return self.typing(code(declaration)),
        };
        self.alias(&exported("default"), Reference::local(names.concat()), declaration.span());
    }

    pub(super) fn replace_exports(&mut self, value: &Expression) {
        // What was exported so far is discarded.
        self.exports_replaced += 1;
        let earlier = self
            .summary
            .definitions
            .iter_mut()
            .filter(|(name, _)| name.starts_with(&exported("")) || *name == ALL_EXPORTS);
        earlier.for_each(|(_, export)| mix(&mut export.hashes.interface, "discarded"));
        let named = |property: &ObjectPropertyKind| {
            let property = property.as_property().filter(|property| property.kind == PropertyKind::Init)?;
            property.key.static_name().map(|name| exported(&name))
        };
        if let Expression::ObjectExpression(object) = value
            && let Some(names) = object.properties.iter().map(named).collect::<Option<Vec<_>>>()
        {
            let properties = object.properties.iter().filter_map(ObjectPropertyKind::as_property);
            // Node finds the names for an ES module by reading, and stops at the first value that is no plain name.
            let mut is_found = true;
            for (name, property) in names.iter().zip(properties) {
                self.value(name, None, &property.value);
                mix(&mut self.definition(name).hashes.interface, is_found);
                is_found &= property.value.is_identifier_reference();
            }
        } else {
            self.value(ALL_EXPORTS, None, value);
        }
    }

    /// Takes `const a = require('a')` and `const { b } = require('a')`.
    pub(super) fn required(&mut self, variable: &VariableDeclarator) -> bool {
        let Some(Expression::CallExpression(call)) = &variable.init else { return false };
        let Some(specifier) = call.common_js_require().map(|specifier| specifier.value.as_str()) else { return false };
        let bindings = match &variable.id {
            BindingPattern::BindingIdentifier(name) => Some(vec![(name.name, None)]),
            BindingPattern::ObjectPattern(object) if object.rest.is_none() => object
                .properties
                .iter()
                .map(|property| {
                    Some((
                        property
                            .value
                            .get_binding_identifier()
                            .filter(|_| property.value.is_binding_identifier())?
                            .name,
                        Some(property.key.static_name()?),
                    ))
                })
                .collect(),
            _ => None,
        };
        for (name, export) in bindings.iter().flatten() {
            self.import(name, specifier, export.as_deref().unwrap_or_default(), EdgeKind::Imports, variable.span);
        }
        bindings.is_some_and(|bindings| !bindings.is_empty())
    }
}
