//! The tokens of a Gradle script. Groovy and Kotlin agree on all that is needed here.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token {
    /// Names with dots between them are one token.
    Name(String),
    Text(String),
    Sign(char),
    EndOfLine,
}

pub fn lex(script: &str) -> Vec<Token> {
    let (mut tokens, mut rest) = (Vec::new(), script);
    let after = |text: &'_ str, end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => after(rest, "*/"),
            '"' | '\'' => {
                let quote = if rest.starts_with(&first.to_string().repeat(3)) { &rest[..3] } else { &rest[..1] };
                let body = &rest[quote.len()..];
                let mut is_escaped = false;
                let closes = |(at, c): &(usize, char)| {
                    let was_escaped = is_escaped;
                    is_escaped = *c == '\\' && !was_escaped;
                    !was_escaped && (body[*at..].starts_with(quote) || (*c == '\n' && quote.len() == 1))
                };
                let end = body.char_indices().find(closes).map_or(body.len(), |(at, _)| at);
                tokens.push(Token::Text(body[..end].into()));
                (end + 2 * quote.len()).min(rest.len())
            }
            '\n' | ';' => {
                let continues =
                    matches!(tokens.last(), None | Some(Token::EndOfLine | Token::Sign(',' | '(' | '[' | '=')));
                tokens.extend((!continues).then_some(Token::EndOfLine));
                1
            }
            _ if first.is_alphanumeric() || first == '_' => {
                let end = rest.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.')).unwrap_or(rest.len());
                tokens.push(Token::Name(rest[..end].into()));
                end
            }
            _ => {
                tokens.extend((!first.is_whitespace()).then_some(Token::Sign(first)));
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    tokens
}

pub fn statements(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens
        .split(|token| matches!(token, Token::EndOfLine | Token::Sign('{' | '}')))
        .filter(|statement| !statement.is_empty())
}

pub fn names(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(|token| if let Token::Name(name) = token { Some(name.as_str()) } else { None })
}

pub fn texts(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens.iter().filter_map(|token| if let Token::Text(text) = token { Some(text.as_str()) } else { None })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_statement_runs_on_after_a_comma_and_past_comments() {
        let tokens = lex("include 'a', // 'b'\r\n /* 'c' */ \"d//\\\"\"\nx");
        assert_eq!(
            Vec::from_iter(statements(&tokens).map(|statement| Vec::from_iter(texts(statement)))),
            [vec!["a", "d//\\\""], vec![]]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_token_comes_from_the_script(script in "[aé.'\"\\\\/*\n {]{0,30}") {
            let tokens = lex(&script);
            prop_assert!(names(&tokens).chain(texts(&tokens)).all(|text| script.contains(text)));
        }
    }
}
