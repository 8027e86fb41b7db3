//! Keeps a runner's messages short enough to hold, send, store and read.

use crate::protocol::CaseResult;

const LONGEST_MESSAGE: usize = 32 << 10;
const SHORTEST_MESSAGE: usize = 256;
/// The messages of one run of a runner share this, so that a reply stays within its limit however many cases fail.
const ALL_MESSAGES: usize = 4 << 20;

/// Leaves out the middle of each message that is too long.
pub fn cap_messages(results: &mut [CaseResult]) {
    let count = results.iter().filter(|result| result.error_text.is_some()).count();
    let limit = (ALL_MESSAGES / count.max(1)).clamp(SHORTEST_MESSAGE, LONGEST_MESSAGE);
    for text in results.iter_mut().filter_map(|result| result.error_text.as_mut()).filter(|text| text.len() > limit) {
        *text = excerpt(text, limit);
    }
}

fn excerpt(text: &str, limit: usize) -> String {
    // This leaves room for the note, so that an excerpt is not cut again.
    let half = (limit - 64) / 2;
    let (head, tail) = (&text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..]);
    // Cut between words: half a secret would escape redaction.
    let head = head.rsplit_once(char::is_whitespace).map_or(head, |(words, _)| words);
    let tail = tail.split_once(char::is_whitespace).map_or(tail, |(_, words)| words);
    format!("{head}\n[{} bytes left out]\n{tail}", text.len() - head.len() - tail.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_long_messages_keep_their_ends_and_fit_one_reply() {
        let text = format!("first {} last", "é".repeat(20_000));
        let mut results = vec![CaseResult { error_text: Some(text), ..CaseResult::default() }; 1000];
        cap_messages(&mut results);
        let texts: Vec<_> = results.into_iter().filter_map(|result| result.error_text).collect();
        assert!(texts.iter().all(|text| text == "first\n[40002 bytes left out]\nlast"), "{}", texts[0]);
    }
}
