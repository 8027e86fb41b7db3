//! Starts `dotnet test` on one project, with the flags of VSTest or of Microsoft.Testing.Platform.

use std::collections::BTreeSet;

use anyhow::Result;
use tamiz_actors::protocol::Invocation;

use super::Dotnet;
use super::project::{Project, file_above};
use crate::adapters::serve::{RunRequest, invocation, words};
use crate::formats::values::parse_json;
use crate::repo::{Repo, paths};

/// Linux refuses an argument of 128 KiB.
const LONGEST_FILTER: usize = 100_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    VsTest,
    /// Microsoft.Testing.Platform behind VSTest's `dotnet test`, which hands it what follows `--`.
    Bridged,
    /// The same with its own `dotnet test`, from SDK 10 on.
    Native,
}

/// Which of a project's tests run.
enum Filter<'a> {
    None,
    /// Naming the classes to leave out keeps the tests that reading did not find.
    Except(Vec<&'a str>),
    /// For a part of a class, as in a retry.
    Only(Vec<&'a str>),
}

impl Dotnet {
    pub(super) fn platform(&self, repo: &Repo, project: &str) -> Platform {
        let global =
            file_above(repo, paths::parent(project), "global.json").and_then(|path| parse_json(&repo.read(&path)?));
        let runner = global.as_ref().and_then(|global| global["test"]["runner"].as_str());
        let (settings, is) = (&self.projects[project], |value: &str, wanted| value.eq_ignore_ascii_case(wanted));
        let bridges = settings.property("testingplatformdotnettestsupport");
        if runner.is_some_and(|runner| is(runner, "Microsoft.Testing.Platform")) {
            Platform::Native
        } else if is(bridges, "true") || (settings.brings_platform() && !is(bridges, "false")) {
            Platform::Bridged
        } else {
            Platform::VsTest
        }
    }

    /// The flag that makes the project write a TRX report. Under the new platform that takes a package.
    pub(super) fn report_flag(&self, repo: &Repo, project: &str) -> Option<&'static str> {
        let settings = &self.projects[project];
        if self.platform(repo, project) == Platform::VsTest {
            Some("--logger")
        } else if settings.has_package("xunit.v3") {
            Some("--report-xunit-trx")
        } else {
            let has_it =
                settings.packages.contains("mstest") || settings.has_package("microsoft.testing.extensions.trxreport");
            (has_it || settings.brings_platform()).then_some("--report-trx")
        }
    }

    pub(super) fn invocation(
        &self,
        repo: &Repo,
        project: &str,
        tests: Vec<String>,
        request: &RunRequest,
    ) -> Result<Invocation> {
        let (platform, reports) = (self.platform(repo, project), request.new_folder()?.path("results"));
        let mut flags = Vec::from_iter(self.report_flag(repo, project).map(String::from));
        flags.extend((platform == Platform::VsTest).then(|| "trx".into()));
        flags.extend(words(["--results-directory", &reports]));
        let (args, filter) = (&request.params.args, self.filter(project, &tests));
        let filter_flags = filter.flags(&self.projects[project], platform);
        // A second filter would be an error, or would take the place of the user's.
        if !args.iter().any(|arg| arg.starts_with("--filter")) && filter_flags.concat().len() < LONGEST_FILTER {
            // The new platform fails a run in which no test is left.
            let allows_none = platform != Platform::VsTest && !filter_flags.is_empty();
            flags.extend(filter_flags);
            flags.extend(words(["--ignore-exit-code", "8"]).into_iter().filter(|_| allows_none));
        }
        if request.params.record
            && platform == Platform::VsTest
            && self.projects[project].has_package("coverlet.collector")
        {
            flags.extend(words(["--collect", "XPlat Code Coverage"]));
        }
        let mut argv = words(["dotnet", "test"]);
        argv.extend((platform == Platform::Native).then(|| "--project".into()));
        argv.push(repo.absolute(project));
        if platform == Platform::Bridged {
            argv.extend_from_slice(args);
            argv.extend((!args.contains(&"--".into())).then(|| "--".into()));
            argv.extend(flags);
        } else {
            argv.extend(flags.into_iter().chain(args.iter().cloned()));
        }
        // Projects share the output folders of their references.
        Ok(Invocation {
            reports: vec![reports],
            lock: Some("dotnet".into()),
            ..invocation(argv, paths::parent(project), tests)
        })
    }

    fn filter(&self, project: &str, ids: &[String]) -> Filter<'_> {
        let ids = BTreeSet::from_iter(ids);
        let known = self.tests.iter().filter(|(_, test)| test.project == project && !test.method.is_empty());
        let (selected, others): (Vec<_>, Vec<_>) = known.partition(|(id, _)| ids.contains(id));
        let [selected, others] =
            [selected, others].map(|all| Vec::from_iter(all.iter().map(|(_, it)| it.method.as_str())));
        let classes = BTreeSet::from_iter(others.iter().filter_map(|method| Some(method.rsplit_once('.')?.0)));
        if selected.iter().any(|method| method.rsplit_once('.').is_some_and(|(class, _)| classes.contains(class))) {
            return Filter::Only(selected);
        }
        // A filter can only ask whether a name contains a text.
        let is_apart = |class: &&str| !selected.iter().any(|method| method.contains(&format!("{class}.")));
        Some(Vec::from_iter(classes.into_iter().filter(is_apart)))
            .filter(|it| !it.is_empty())
            .map_or(Filter::None, Filter::Except)
    }
}

impl Filter<'_> {
    fn flags(&self, project: &Project, platform: Platform) -> Vec<String> {
        let list = |flag: &str, names: &[&str]| [flag].iter().chain(names).map(|word| (*word).to_owned()).collect();
        // Identifiers hold no operator of this syntax. NUnit puts a case's arguments into its name.
        let expression = |operator, names: &[&str], end, joint| {
            let terms = Vec::from_iter(names.iter().map(|name| format!("FullyQualifiedName{operator}{name}{end}")));
            vec!["--filter".into(), terms.join(joint)]
        };
        let has_own_syntax = |package| platform != Platform::VsTest && project.has_package(package);
        match self {
            Self::None => Vec::new(),
            _ if has_own_syntax("tunit") => Vec::new(),
            Self::Except(classes) if has_own_syntax("xunit.v3") => list("--filter-not-class", classes),
            Self::Only(methods) if has_own_syntax("xunit.v3") => list("--filter-method", methods),
            Self::Except(classes) => expression("!~", classes, ".", "&"),
            Self::Only(methods) => expression("~", methods, "", "|"),
        }
    }
}
