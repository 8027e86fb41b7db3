//! Reads evidence of any format.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::evidence::{Case, Ending, Evidence, FORMAT, File, Test, Used};

/// Formats 1 and 2, which differ only in fingerprints that are no longer used.
#[derive(Deserialize)]
struct Earlier {
    format: u32,
    files: Vec<File>,
    /// A file, with the name and the fingerprint of a function unless it was opened.
    parts: Vec<(usize, Option<(String, u64)>)>,
    tests: BTreeMap<String, EarlierTest>,
}

#[derive(Deserialize)]
struct EarlierTest {
    environment: String,
    watched: Vec<usize>,
    unseen: Vec<usize>,
    parts: Vec<usize>,
    /// A bit for each of `parts`, in hexadecimal digits: its cases were seen to use it.
    seen: String,
    cases: BTreeMap<String, String>,
    unproven: BTreeSet<String>,
}

pub fn read(data: &str) -> Option<Evidence> {
    let earlier = || serde_json::from_str(data).ok().filter(|it: &Earlier| it.format <= 2).map(Earlier::upgrade);
    serde_json::from_str(data).ok().or_else(earlier).filter(Evidence::is_sound)
}

impl Earlier {
    fn upgrade(self) -> Evidence {
        let part = |(file, function): (usize, Option<(String, u64)>)| match function {
            Some((name, _)) => Used::Function(file, name.replace("export ", "exports.")),
            None => Used::Opened(file),
        };
        let (first_module, everything) = (self.parts.len(), Vec::from_iter(0..self.parts.len()));
        let parts = self.parts.into_iter().map(part).chain((0..self.files.len()).map(Used::Module)).collect();
        let mut evidence = Evidence { format: FORMAT, files: self.files, parts, ..Evidence::default() };
        evidence.stretches.push(everything);
        for (id, test) in self.tests {
            let is_seen = |bit: usize| {
                let digit = test.seen.chars().nth(bit / 4).and_then(|digit| digit.to_digit(16));
                digit.is_some_and(|digit| digit & (1 << (bit % 4)) != 0)
            };
            let seen = test.parts.iter().enumerate().filter(|(bit, _)| is_seen(*bit)).map(|(_, part)| *part).collect();
            let modules = test.watched.iter().map(|file| first_module.saturating_add(*file));
            let own = evidence.stretches.len();
            evidence.stretches.extend([seen, test.parts.iter().copied().chain(modules).collect()]);
            // Python's tests shared a process, so each may have used what any other had computed.
            let ambient = [own + 1].into_iter().chain(id.ends_with(".py").then_some(0)).collect();
            // These formats took a skipped case for a proven one. Such a case entered no function of its own.
            let ending = |case: &String, bits: &str| match test.unproven.contains(case) {
                true => Ending::Unproven,
                false if id.ends_with(".py") && is_idle(bits, &test) => Ending::Skipped,
                false => Ending::Proven,
            };
            let case =
                |(id, bits): (&String, &String)| (id.clone(), Case { stretches: Vec::new(), ending: ending(id, bits) });
            let cases = test.cases.iter().map(case).collect();
            let test = Test {
                environment: test.environment,
                own: vec![own],
                ambient,
                settings: test.unseen,
                cases,
                ..Test::default()
            };
            evidence.tests.insert(id, test);
        }
        evidence
    }
}

fn is_idle(bits: &str, test: &EarlierTest) -> bool {
    let digit = |digit: char| digit.to_digit(16).unwrap_or(0);
    bits.chars().zip(test.seen.chars()).all(|(used, seen)| digit(used) & digit(seen) == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = r#"{"format": 1,
        "files": [{"path": "lib.py", "content": "75ed", "skeleton": 1}, {"path": "test_a.py", "content": "ba67", "skeleton": 2}],
        "parts": [[0, ["f", 3]], [0, ["g", 4]]],
        "tests": {"test_a.py": {"environment": "99b1", "watched": [0, 1], "unseen": [], "parts": [0], "seen": "1",
                                "cases": {"test_a.py::test_f": "1", "test_a.py::test_slow": "0"}, "unproven": []}}}"#;

    #[test]
    fn what_shared_a_process_may_have_used_all_that_ran_in_it() {
        let evidence = read(FIRST).unwrap();
        let (test, function) = (&evidence.tests["test_a.py"], |name: &str| Used::Function(0, name.into()));
        assert!(evidence.parts_of(&test.own).eq([&function("f")]));
        assert!(evidence.parts_of(&test.ambient).any(|part| *part == function("g")));
        assert!(test.cases.values().map(|case| case.ending).eq([Ending::Proven, Ending::Skipped]));
    }

    #[test]
    fn evidence_that_is_damaged_or_of_a_later_format_is_not_used() {
        for (old, new) in [("\"format\": 1", "\"format\": 4"), ("\"parts\": [0]", "\"parts\": [9]"), ("[[0,", "[[7,")] {
            assert!(read(&FIRST.replace(old, new)).is_none(), "{new}");
        }
    }
}
