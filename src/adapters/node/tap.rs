//! Reads the TAP that AVA writes. It names a test's file only by a prefix of its title.

use tamiz_actors::protocol::{CaseResult, Outcome};

use crate::formats::results::case;
use crate::repo::paths;

const SEPARATOR: &str = " › ";

pub fn results<'a>(lines: impl Iterator<Item = &'a str>, files: &[&str]) -> Vec<CaseResult> {
    let mut results: Vec<CaseResult> = Vec::new();
    for line in lines {
        let (has_passed, rest) = line.strip_prefix("not ").map_or((true, line), |rest| (false, rest));
        let Some((_, title)) = rest.strip_prefix("ok ").and_then(|rest| rest.split_once(" - ")) else {
            let text = results.last_mut().and_then(|last| last.error_text.as_mut()).filter(|_| line.starts_with("  "));
            text.into_iter().for_each(|text| text.extend([line, "\n"]));
            continue;
        };
        let (title, outcome) = match title.strip_suffix(" # SKIP").or(title.strip_suffix(" # TODO")) {
            Some(title) => (title, Outcome::Skipped),
            None => (title, if has_passed { Outcome::Passed } else { Outcome::Failed }),
        };
        let error_text = (outcome == Outcome::Failed).then(String::new);
        let (owners, name) = owners(title, files);
        results.extend(
            owners.iter().map(|file| CaseResult { error_text: error_text.clone(), ..case(file, name, outcome) }),
        );
        // A crash is reported under a title of AVA's own.
        results.extend(owners.is_empty().then(|| CaseResult { node_id: None, error_text, ..case(title, "", outcome) }));
    }
    results
}

/// The files that the title may belong to, and the rest of it. The longest prefix wins.
fn owners<'a>(title: &'a str, files: &[&'a str]) -> (Vec<&'a str>, &'a str) {
    if let [only] = files {
        return (vec![only], title);
    }
    let splits = title.rmatch_indices(SEPARATOR).map(|(at, _)| (&title[..at], &title[at + SEPARATOR.len()..]));
    let common = files
        .first()
        .into_iter()
        .flat_map(|first| paths::upwards(paths::parent(first)))
        .find(|folder| files.iter().all(|file| paths::contains(folder, file)));
    let having = |(start, name): (&str, &'a str)| {
        let is_owner = |file: &&str| prefix(paths::within(common.unwrap_or_default(), file).unwrap_or(file)) == start;
        (files.iter().copied().filter(is_owner).collect::<Vec<_>>(), name)
    };
    splits.map(having).find(|(owners, _)| !owners.is_empty()).unwrap_or((Vec::new(), title))
}

/// What AVA makes of a path from the folder that all its files share.
fn prefix(path: &str) -> String {
    let name = paths::name(path).replacen(".spec.", ".", 1).replacen(".test.", ".", 1).replacen("test-", "", 1);
    let folders = paths::parent(path).split('/').filter(|part| !part.is_empty() && *part != "__tests__");
    folders.chain([name.rsplit_once('.').map_or(name.as_str(), |(stem, _)| stem)]).collect::<Vec<_>>().join(SEPARATOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_lead_back_to_their_files() {
        let text = "ok 1 - a › one › two\nnot ok 2 - deep › a › three\n  message: no\nok 3 - a › four # SKIP\nnot ok 4 - Error: boom";
        let seen: Vec<_> = results(text.lines(), &["test/a.test.js", "test/deep/test-a.js"])
            .into_iter()
            .map(|result| (result.test_id, result.outcome, result.node_id.is_some()))
            .collect();
        let expected = [
            ("test/a.test.js::one › two".to_owned(), Outcome::Passed, true),
            ("test/deep/test-a.js::three".into(), Outcome::Failed, true),
            ("test/a.test.js::four".into(), Outcome::Skipped, true),
            ("Error: boom".into(), Outcome::Failed, false),
        ];
        assert_eq!(seen, expected);
    }
}
