//! The entries of `discover`: tests, steps, suites and unclaimed files.

use tamiz_actors::protocol::{Role, TestItem};

use crate::repo::paths;

pub fn test_item(id: &str, file: &str, component: &str) -> TestItem {
    TestItem {
        node_id: id.into(),
        suite_kind: "unit".into(),
        file: file.into(),
        component: Some(paths::or_dot(component).into()),
        ..TestItem::default()
    }
}

/// Work of the project's test command that is no test. `file` is the manifest or the source that it is about.
pub fn step_item(id: &str, file: &str, component: &str) -> TestItem {
    TestItem { role: Role::Step, ..test_item(id, file, component) }
}

/// A runner whose tests lie in `folder`. Its id reads like `pytest in api`, and `file` is what configures it.
pub fn suite_item(id: &str, file: &str, folder: &str, doubt: Option<String>) -> TestItem {
    TestItem { role: Role::Suite, doubt, ..test_item(id, file, folder) }
}

pub fn unclaimed_item(file: &str) -> TestItem {
    TestItem { role: Role::Unclaimed, component: None, ..test_item(file, file, "") }
}
