//! The manual says what the program does. With UPDATE=1, the generated pages are written anew.

use std::path::{Path, PathBuf};

use crate::support::Repo;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs", "docs/languages"]
        .into_iter()
        .flat_map(|folder| in_project(folder).read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_reference_and_the_schemas_are_current() {
    let repo = Repo::without_git();
    let refusal = repo.tamiz("schema none").exits(2).stderr;
    let schemas = refusal
        .split("one of ")
        .nth(1)
        .unwrap()
        .trim()
        .split(", ")
        .map(|name| (format!("docs/schemas/{name}.json"), format!("schema {name}")));
    for (path, command) in schemas.chain([("docs/reference.md".into(), "generate reference".into())]) {
        let text = repo.tamiz(&command).exits(0).stdout;
        if std::env::var_os("UPDATE").is_some() {
            std::fs::write(in_project(&path), &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(in_project(&path)).unwrap() == text,
            "{path} is outdated; run `UPDATE=1 tests/run manual`"
        );
    }
}

#[test]
fn the_help_is_short_and_every_command_has_an_example() {
    let repo = Repo::without_git();
    let help = repo.tamiz("--help").exits(0).says("Commands:\n  run ").stdout;
    assert!(help.lines().count() <= 36, "{help}");
    for line in help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty()) {
        let name = line.split_whitespace().next().unwrap();
        repo.tamiz(&format!("{name} --help")).exits(0).says(&format!("Example:\n  tamiz {name}"));
    }
}

#[test]
fn every_example_is_accepted() {
    let (repo, mut checked) = (Repo::new(&[]), 0);
    for (path, page) in pages() {
        for settings in blocks(&page, "toml") {
            repo.write("tamiz.toml", settings);
            assert_eq!(repo.tamiz("stats").stderr, "", "{}", path.display());
            checked += 1;
        }
        let examples = page.split("Example:\n  ").skip(1).filter_map(|rest| rest.lines().next());
        for line in
            blocks(&page, "sh").flat_map(str::lines).chain(examples).filter_map(|line| line.strip_prefix("tamiz "))
        {
            // A folder that does not exist stops the command once its arguments have been read.
            let args = line.split(['#', '|', '>', '\\']).next().unwrap();
            repo.tamiz(&format!("-C absent {args}")).exits(2).says("cannot enter absent");
            checked += 1;
        }
    }
    assert!(checked > 20);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (path, page) in pages() {
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{} links to {link}", path.display());
        }
    }
}
