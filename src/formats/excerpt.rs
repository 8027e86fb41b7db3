//! The start and the end of output that may be larger than memory.

const PART: usize = 16 << 10;

#[derive(Default)]
pub struct Excerpt {
    start: String,
    end: String,
    is_cut: bool,
}

impl Excerpt {
    pub fn push(&mut self, text: &str) {
        if self.end.is_empty() && self.start.len() + text.len() <= PART {
            return self.start.push_str(text);
        }
        self.end.push_str(text);
        if self.end.len() > 2 * PART {
            self.end.drain(..self.end.ceil_char_boundary(self.end.len() - PART));
            self.is_cut = true;
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line);
        self.push("\n");
    }

    pub fn text(&self) -> String {
        [self.start.as_str(), if self.is_cut { "\n[…]\n" } else { "" }, &self.end].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_keeps_its_start_and_its_end() {
        let mut excerpt = Excerpt::default();
        (0..100_000).for_each(|number| excerpt.push_line(&format!("é{number}")));
        let text = excerpt.text();
        assert!(text.starts_with("é0\né1\n") && text.ends_with("é99998\né99999\n") && text.contains("[…]"));
        assert!(text.len() < 4 * PART);
    }
}
