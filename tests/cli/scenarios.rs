//! Each file in tests/scenarios is a tiny repository, a change, and the tests that must and must not be selected.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::Repo;

#[derive(Deserialize)]
struct Scenario {
    must_run: Vec<String>,
    must_skip: Vec<String>,
    #[serde(default)]
    delete: Vec<String>,
    before: BTreeMap<String, String>,
    #[serde(default)]
    after: BTreeMap<String, String>,
}

fn check_all(save: fn(&str, &str) -> String) {
    let mut faults = Vec::new();
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!files.is_empty());
    for file in files {
        let scenario: Scenario = toml::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
        let repo = Repo::new(&[]);
        scenario.before.iter().for_each(|(path, text)| repo.write(path, &save(path, text)));
        repo.commit();
        scenario.after.iter().for_each(|(path, text)| repo.write(path, &save(path, text)));
        scenario.delete.iter().for_each(|path| std::fs::remove_file(repo.path(path)).unwrap());
        repo.commit();

        let selected = repo.selected("--base HEAD~1");
        let missed: Vec<_> = scenario.must_run.iter().filter(|test| !selected.contains(test)).collect();
        let needless: Vec<_> = scenario.must_skip.iter().filter(|test| selected.contains(test)).collect();
        if !missed.is_empty() || !needless.is_empty() {
            faults.push(format!("{}: missed {missed:?}, needless {needless:?}", file.file_name().unwrap().display()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn nothing_is_missed_and_nothing_is_needless() {
    check_all(|_, text| text.into());
}

#[test]
fn files_saved_on_windows_give_the_same_answers() {
    check_all(|path, text| {
        let mark = if path.ends_with(".gitignore") || path.ends_with(".gitattributes") { "" } else { "\u{feff}" };
        format!("{mark}{}", text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\n', "\r\n"))
    });
}
