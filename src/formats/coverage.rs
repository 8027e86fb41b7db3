//! Reads coverage reports: LCOV, Go's profiles and JaCoCo's XML.

use std::collections::BTreeMap;

use tamiz_actors::protocol::FileCoverage;

use super::xml::Element;
use crate::repo::{Repo, paths};

/// The name of an LCOV report or a Go profile.
pub const REPORT: &str = "tamiz-coverage";

pub fn is_report(path: &str) -> bool {
    path.contains(REPORT) || paths::name(path) == "jacoco.xml"
}

/// `None` if there is no report, or one cannot be read. `test` is one of the tests that ran.
pub fn read(repo: &Repo, reports: &[(String, String)], test: &str) -> Option<Vec<FileCoverage>> {
    let mut all = Vec::new();
    for (path, text) in reports {
        let files = match text.trim_start() {
            text if text.starts_with("mode:") => go_profile(text),
            text if text.starts_with('<') => jacoco(text),
            text => lcov(text),
        };
        let near = repo.relative(path).unwrap_or_else(|| test.into());
        all.extend(
            files?
                .into_iter()
                .filter_map(|found| Some(FileCoverage { file: locate(repo, &found.file, &near)?, ..found })),
        );
    }
    (!reports.is_empty()).then_some(all)
}

/// Tools name a file from the root, from their own folder, or by its package.
fn locate(repo: &Repo, name: &str, near: &str) -> Option<String> {
    if name.starts_with('/') {
        return repo.relative(name);
    }
    let endings = std::iter::once(name).chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
    let exact = |ending| {
        paths::upwards(paths::parent(near)).filter_map(|folder| paths::join(folder, ending)).find(|path| repo.has(path))
    };
    let by_package = || {
        paths::upwards(paths::parent(near))
            .find_map(|folder| repo.below(folder).find(|path| path.ends_with(&format!("/{name}"))))
    };
    exact(name).or_else(|| by_package().map(String::from)).or_else(|| endings.into_iter().find_map(exact))
}

fn lcov(text: &str) -> Option<Vec<FileCoverage>> {
    let mut files: Vec<FileCoverage> = Vec::new();
    let was_hit = |count: &str| !matches!(count, "0" | "-");
    for line in text.lines().filter(|line| !matches!(line.trim(), "" | "end_of_record")) {
        match line.split_once(':')? {
            ("SF", file) => files.push(FileCoverage { file: file.into(), ..FileCoverage::default() }),
            ("DA", fields) => {
                let mut fields = fields.split(',');
                files.last_mut()?.lines.push((fields.next()?.parse().ok()?, fields.next()?.parse::<f64>().ok()? > 0.0));
            }
            ("BRDA", fields) => {
                let (id, count) = fields.rsplit_once(',')?;
                files.last_mut()?.branches.get_or_insert_default().push((id.into(), was_hit(count)));
            }
            _ => {}
        }
    }
    text.trim_end().ends_with("end_of_record").then_some(files)
}

fn go_profile(text: &str) -> Option<Vec<FileCoverage>> {
    let mut files: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for line in text.lines().skip(1) {
        let (file, block) = line.rsplit_once(':')?;
        let [first, _, last, _, _, count] =
            block.split(['.', ',', ' ']).map(str::parse).collect::<Result<Vec<u32>, _>>().ok()?[..]
        else {
            return None;
        };
        files
            .entry(file)
            .or_default()
            .extend((first..=last.min(first.saturating_add(1 << 16))).map(|line| (line, count > 0)));
    }
    Some(files.into_iter().map(|(file, lines)| FileCoverage { file: file.into(), lines, branches: None }).collect())
}

fn jacoco(text: &str) -> Option<Vec<FileCoverage>> {
    let mut files = Vec::new();
    // The parser takes no document type.
    let report = Element::parse(&text[text.find("<report")?..])?;
    for package in report.named("package") {
        for source in package.named("sourcefile") {
            let (mut lines, mut branches) = (Vec::new(), Vec::new());
            for line in source.named("line") {
                let [number, covered, missed, taken] =
                    ["nr", "ci", "mb", "cb"].map(|name| line.attribute(name).parse::<u16>().ok().map(u32::from));
                let (number, taken) = (number?, taken?);
                lines.push((number, covered? > 0));
                branches.extend((0..missed? + taken).map(|branch| (format!("{number},{branch}"), branch < taken)));
            }
            files.push(FileCoverage {
                file: paths::child(package.attribute("name"), source.attribute("name")),
                lines,
                branches: Some(branches),
            });
        }
    }
    Some(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_that_is_cut_or_garbled_is_no_evidence() {
        let read = |text: &str| read(&Repo::of(&["app/a.js"]), &[("report".into(), text.into())], "app/test/t.js");
        let whole = "TN:\nSF:a.js\nDA:1,2\nDA:2,0\nBRDA:1,0,0,-\nend_of_record\n";
        let expected = FileCoverage {
            file: "app/a.js".into(),
            lines: vec![(1, true), (2, false)],
            branches: Some(vec![("1,0,0".into(), false)]),
        };
        assert_eq!(read(whole), Some(vec![expected]));
        for broken in ["", &whole[..20], &whole.replace("2,0", "2,x"), "<report><package", "mode: set\na.go:1"] {
            assert_eq!(read(broken), None, "{broken}");
        }
    }
}
