//! The places where an audit can seed a fault in Go, Java and Kotlin, whose grammars name them alike.

use super::serve::faults::{Fault, FaultKind};
use super::syntax::{Source, children, descendants};

/// `raise` is a statement that fails, and after which the compiler takes code to be reachable.
pub fn all(source: &Source, raise: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    for node in descendants(source.root()) {
        let (text, range) = (source.text(node), node.byte_range());
        match node.kind() {
            "method_declaration" | "function_declaration" => {
                let Some(body) = children(node).pop() else { continue };
                let (text, start) = (source.text(body), body.start_byte() + 1);
                if text.starts_with('{') {
                    faults.push(Fault::new(FaultKind::Raise, start..start, raise));
                } else if let Some(value) = text.strip_prefix('=') {
                    // In Kotlin a body may be one expression.
                    faults.push(Fault::new(
                        FaultKind::Raise,
                        start..body.end_byte(),
                        format!(" run {{{raise}{value} }}"),
                    ));
                }
            }
            "if_statement" | "if_expression" if let Some(condition) = node.child_by_field_name("condition") => {
                let flipped = format!("(!({}))", source.text(condition));
                faults.push(Fault::new(FaultKind::Condition, condition.byte_range(), flipped));
            }
            "int_literal" | "decimal_integer_literal" | "number_literal" if let Ok(number) = text.parse::<u32>() => {
                faults.push(Fault::new(FaultKind::Constant, range, (number ^ 1).to_string()));
            }
            "expression_statement" => faults.push(Fault::new(FaultKind::DeletedLine, range, "{}")),
            _ => {}
        }
    }
    faults
}
