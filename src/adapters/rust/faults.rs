//! The places in a file where an audit can seed a fault.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::facts::{is_for_tests, is_punct, with_tokens};
use crate::adapters::serve::faults::{Fault, FaultKind};

pub fn all(_: &str, text: &str) -> Vec<Fault> {
    let mut faults = Vec::new();
    with_tokens(text, |tokens| find(tokens, text, &mut faults));
    faults
}

fn find(tokens: TokenStream, text: &str, faults: &mut Vec<Fault>) {
    let tokens = Vec::from_iter(tokens);
    let is_block = |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
    for piece in tokens.split_inclusive(|token| is_punct(token, ';') || is_block(token)) {
        let is_test = |pair: &[TokenTree]| matches!(pair, [hash, TokenTree::Group(it)] if is_punct(hash, '#') && is_for_tests(it));
        if piece.windows(2).any(is_test) {
            continue;
        }
        let place = |word: &str| piece.iter().position(|token| matches!(token, TokenTree::Ident(it) if it == word));
        if let Some(start) = piece.last().filter(|last| is_block(last)).map(|block| block.span().byte_range().start) {
            if place("fn").is_some() {
                faults.push(Fault::new(FaultKind::Raise, start + 1..start + 1, " if true { panic!(\"seeded\") }"));
            } else if let Some(at) = place("if").filter(|_| place("let").is_none()) {
                let condition = piece[at].span().byte_range().end..start;
                faults.extend(
                    text.get(condition.clone())
                        .map(|it| Fault::new(FaultKind::Condition, condition, format!(" !({it}) "))),
                );
            }
        }
        for token in piece {
            match token {
                TokenTree::Group(group) => find(group.stream(), text, faults),
                TokenTree::Literal(literal) if let Ok(number) = literal.to_string().parse::<u32>() => {
                    faults.push(Fault::new(FaultKind::Constant, literal.span().byte_range(), (number ^ 1).to_string()));
                }
                _ => {}
            }
        }
    }
}
