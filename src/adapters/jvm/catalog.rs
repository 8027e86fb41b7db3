//! The tools that a package needs.

use tamiz_actors::protocol::Signal;

use crate::adapters::serve::tools::{LIZARD, Needed, Tool};
use crate::repo::{Repo, paths};

const JAVA: Tool =
    Tool { name: "java", signal: Signal::Test, probe: &["java", "-version"], how_to_get: "install a JDK" };
const MAVEN: Tool = Tool {
    name: "maven",
    signal: Signal::Test,
    probe: &["mvn", "--batch-mode", "--version"],
    how_to_get: "install Maven, or commit its wrapper",
};
const GRADLE: Tool = Tool {
    name: "gradle",
    signal: Signal::Test,
    probe: &["gradle", "--version"],
    how_to_get: "install Gradle, or commit its wrapper",
};

/// A wrapper pins and fetches its own tool, and Maven fetches JaCoCo.
pub fn of(repo: &Repo, folder: &str) -> Vec<Needed> {
    let (tool, wrapper) = if repo.has_in(folder, "pom.xml") { (MAVEN, "mvnw") } else { (GRADLE, "gradlew") };
    let is_wrapped = paths::upwards(folder).any(|above| repo.has_in(above, wrapper));
    [JAVA, LIZARD].into_iter().chain((!is_wrapped).then_some(tool)).map(Needed::from).collect()
}
