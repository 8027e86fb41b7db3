//! Maven's command line.

use std::collections::BTreeSet;

use anyhow::Result;
use tamiz_actors::protocol::Invocation;

use super::Selection;
use crate::adapters::jvm::Tool;
use crate::adapters::jvm::maven::{FAILSAFE, standing_args};
use crate::adapters::jvm::plugins::LATER_PHASES;
use crate::adapters::serve::{self, RunRequest, options, words};
use crate::repo::{Repo, paths};

const JACOCO: &str = "org.jacoco:jacoco-maven-plugin:0.8.13";

pub(super) fn invocation(
    selection: &Selection,
    repo: &Repo,
    request: &RunRequest,
    warnings: &mut Vec<String>,
) -> Result<Invocation> {
    let (jvm, root, selected) = (selection.jvm, selection.root, selection.modules());
    let own_args = [standing_args(repo, root), request.params.args.clone()].concat();
    let names_phase = options::has_any(&own_args, &LATER_PHASES);
    let needs_failsafe = selection.tests().any(|test| test.run_by == FAILSAFE);

    let mut argv = selection.launcher(repo, "mvnw", "mvn");
    argv.push("--batch-mode".into());
    argv.extend((!options::has_any(&own_args, &["-ff", "--fail-fast"])).then(|| "--fail-at-end".into()));
    let finish = |argv, reports| Invocation {
        reports,
        lock: Some(format!("jvm {root}")),
        parallel: false,
        ..serve::invocation(argv, root, selection.ids.iter().cloned().collect())
    };
    if selected.is_empty() {
        let args = request.params.args.iter().filter(|arg| !LATER_PHASES.contains(&arg.as_str()));
        argv.extend(args.cloned().chain(["validate".into()]));
        return Ok(finish(argv, Vec::new()));
    }
    argv.extend(request.params.coverage.then(|| format!("{JACOCO}:prepare-agent")));
    argv.extend((!names_phase).then(|| if needs_failsafe { "verify" } else { "test" }.into()));
    argv.extend_from_slice(&request.params.args);
    if request.params.coverage {
        // Its data file would otherwise add this run to earlier ones.
        argv.extend([format!("{JACOCO}:report"), "-Djacoco.append=false".into()]);
    }

    let reactor: BTreeSet<_> =
        jvm.modules.keys().map(String::as_str).filter(|module| jvm.build_of(module) == (Tool::Maven, root)).collect();
    let has_work = |module: &str| {
        jvm.tests.values().any(|test| test.module == module)
            || jvm.steps.values().any(|step| step.module == module && !step.only_reads)
    };
    // Naming a module whose profile is off is an error, and a list of the project's own would only grow.
    let picks_modules = reactor.difference(&selected).any(|module| has_work(module))
        && !selected.iter().any(|module| jvm.poms.is_optional(module))
        && !options::has_any(&own_args, &["-pl", "--projects", "-N", "--non-recursive"]);
    let mut built = if picks_modules { selected.clone() } else { reactor.clone() };
    while let Some(more) = built
        .iter()
        .flat_map(|module| {
            jvm.modules[*module].uses.iter().map(|used| used.module.as_str()).chain(jvm.poms.lineage(module))
        })
        .find(|used| reactor.contains(used) && !built.contains(used))
    {
        built.insert(more);
    }
    if picks_modules {
        let selector = |module: &&str| {
            let outside = || "../".repeat(paths::upwards(root).count() - 1) + module;
            format!("./{}", paths::within(root, module).map_or_else(outside, String::from))
        };
        let list = selected.iter().map(selector).collect::<Vec<_>>().join(",");
        argv.extend(["--projects".into(), list, "--also-make".into()]);
    }

    let filters = filters(selection, &built, &own_args, request)?;
    if !filters.is_empty() {
        argv.extend(filters);
        argv.extend(words(["-DfailIfNoTests=false", "-Djacoco.haltOnFailure=false"]));
        if built.iter().any(|module| jvm.poms.has_threshold(module, needs_failsafe || names_phase)) {
            // A POM's own `haltOnFailure` wins over the property.
            argv.extend((!request.params.coverage).then(|| "-Djacoco.skip=true".into()));
            warnings.push(selection.threshold_warning());
        }
    }
    let reports: BTreeSet<_> = built.iter().flat_map(|module| jvm.poms.report_folders(module)).collect();
    Ok(finish(argv, reports.into_iter().collect()))
}

/// The arguments that keep the other tests of the `built` modules from running. None where that would not be safe.
fn filters(
    selection: &Selection,
    built: &BTreeSet<&str>,
    own_args: &[String],
    request: &RunRequest,
) -> Result<Vec<String>> {
    let (jvm, poms) = (selection.jvm, &selection.jvm.poms);
    let needs_tests = |module: &str| poms.test_settings(module, "failIfNoTests").any(|value| value.text != "false");
    // One list serves all modules, and two may have a class of the same name.
    let kept = selection.tests().chain(selection.left_out().filter(|test| needs_tests(&test.module)));
    let kept: BTreeSet<_> = kept.flat_map(|test| &test.classes).collect();
    let left_out = selection.left_out().filter(|test| built.contains(test.module.as_str()));
    let excluded: BTreeSet<_> = left_out.flat_map(|test| &test.classes).filter(|class| !kept.contains(class)).collect();
    let sets = |part: &str| {
        own_args.iter().any(|arg| arg.contains(part))
            || built.iter().flat_map(|module| poms.properties(module)).any(|property| property.name.contains(part))
    };
    if excluded.is_empty() || sets("excludesFile") || options::has_any(own_args, &["-Dtest"]) {
        return Ok(Vec::new());
    }
    let test_sources = || {
        let sources = jvm.sources.iter();
        sources
            .flat_map(|(file, facts)| jvm.owners(file).into_iter().map(move |(module, set)| (module, set, facts)))
            .filter(|(module, set, _)| *set == "test" && built.contains(module))
    };
    // The Surefire of Maven 3.8 takes no file of exclusions, and here there are no filters to override.
    if built.iter().all(|module| poms.has_stock_surefire(module))
        && !sets("surefire.")
        && !test_sources().any(|(.., facts)| facts.imports.iter().any(|import| import.starts_with("org.junit.jupiter")))
    {
        let classes: Vec<_> = kept.iter().map(|class| class.as_str()).collect();
        let list = if classes.is_empty() { "!*".into() } else { classes.join(",") };
        return Ok(vec![format!("-Dtest={list}"), "-Dsurefire.failIfNoSpecifiedTests=false".into()]);
    }
    // The expressions match whole paths, where a glob would match in any package.
    let pattern = |class: &str, rest: &str| format!("%regex[\\Q{}\\E{rest}\\.class]\n", class.replace('.', "/"));
    let mut list: String = excluded.iter().map(|class| pattern(class, "(\\$.*)?")).collect();
    // A file of exclusions displaces the default one, of nested classes, as a POM's own list does.
    let with_own_list: BTreeSet<_> =
        built.iter().filter(|module| poms.test_settings(module, "exclude").next().is_some()).collect();
    if with_own_list.is_empty() && !sets(".excludes") {
        list += "**/*$*\n";
    } else {
        for (.., facts) in test_sources().filter(|(module, ..)| !with_own_list.contains(module)) {
            list.extend(facts.classes.iter().map(|class| pattern(&paths::child(&facts.package, &class.name), "\\$.*")));
        }
    }
    let file = request.new_folder()?.write("excludes.txt", &list)?;
    Ok(["surefire", "failsafe"].map(|plugin| format!("-D{plugin}.excludesFile={file}")).into())
}
