//! What the POMs say of the plugins that a test run passes through.

use std::collections::BTreeSet;

use super::maven::{FAILSAFE, Poms, SUREFIRE};
use crate::formats::xml::Element;
use crate::repo::paths;

/// The phases that `mvn test` does not get to.
pub const LATER_PHASES: [&str; 8] = [
    "prepare-package",
    "package",
    "pre-integration-test",
    "integration-test",
    "post-integration-test",
    "verify",
    "install",
    "deploy",
];

/// These cannot fail a test run for a comment or for layout.
const BLIND_TO_TEXT: [&str; 15] = [
    SUREFIRE,
    FAILSAFE,
    "maven-compiler-plugin",
    "maven-resources-plugin",
    "maven-jar-plugin",
    "maven-source-plugin",
    "maven-javadoc-plugin",
    "maven-gpg-plugin",
    "maven-shade-plugin",
    "maven-assembly-plugin",
    "maven-enforcer-plugin",
    "build-helper-maven-plugin",
    "jacoco-maven-plugin",
    "kotlin-maven-plugin",
    "spring-boot-maven-plugin",
];

impl Poms {
    fn plugins<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a Element> {
        self.inherited(folder).flat_map(|pom| pom.named("plugin"))
    }

    /// The values that Surefire or Failsafe may get for a parameter, in any profile or execution.
    pub fn test_settings<'a>(&'a self, folder: &'a str, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.test_plugins(folder).flat_map(move |plugin| plugin.named(name))
    }

    fn test_plugins<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a Element> {
        self.plugins(folder).filter(|plugin| [SUREFIRE, FAILSAFE].contains(&plugin.text_at("artifactId")))
    }

    pub fn properties<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a Element> {
        self.inherited(folder).flat_map(|pom| pom.named("properties")).flat_map(|list| &list.children)
    }

    /// Whether Surefire runs just as Maven itself sets it up.
    pub fn has_stock_surefire(&self, folder: &str) -> bool {
        let has_foreign_parent = self.inherited(folder).last().is_some_and(|top| !top.at("parent").is_empty());
        !has_foreign_parent
            && self.test_plugins(folder).next().is_none()
            && !self
                .properties(folder)
                .any(|property| property.name == "test" || property.name.starts_with("surefire."))
    }

    pub fn report_folders(&self, folder: &str) -> BTreeSet<String> {
        let outputs = self.inherited(folder).flat_map(|pom| pom.named("build")).flat_map(|build| build.at("directory"));
        let outputs =
            outputs.filter_map(|output| self.locate(folder, &output.text)).chain([paths::child(folder, "target")]);
        let usual = outputs.flat_map(|output| {
            ["surefire-reports", "failsafe-reports", "site/jacoco/jacoco.xml"].map(|place| paths::child(&output, place))
        });
        let chosen =
            self.test_settings(folder, "reportsDirectory").filter_map(|place| self.locate(folder, &place.text));
        usual.chain(chosen).filter(|path| !path.contains("${")).collect()
    }

    /// Whether JaCoCo's `check` is bound to a phase that the run gets to.
    pub fn has_threshold(&self, folder: &str, goes_past_test: bool) -> bool {
        let jacoco = self.plugins(folder).filter(|plugin| plugin.text_at("artifactId") == "jacoco-maven-plugin");
        jacoco.flat_map(|plugin| plugin.at("executions/execution")).any(|execution| {
            let phase = execution.text_at("phase");
            execution.named("goal").any(|goal| goal.text == "check")
                && (goes_past_test || !(phase.is_empty() || LATER_PHASES.contains(&phase)))
        })
    }

    /// Whether a plugin, such as Checkstyle, may judge the text of the sources before the tests end.
    pub fn checks_text(&self, folder: &str) -> bool {
        self.plugins(folder)
            .filter(|plugin| !BLIND_TO_TEXT.contains(&plugin.text_at("artifactId")))
            .flat_map(|plugin| plugin.at("executions/execution"))
            .any(|execution| !LATER_PHASES.contains(&execution.text_at("phase")))
    }
}
