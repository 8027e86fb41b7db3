use tamiz_actors::protocol::{Edge, Handshake, HandshakeParams, StaticDeps, StaticDepsParams, TestItem};
use tamiz_actors::{Adapter, AdapterResult, AdapterSpec, Direct, Engine, EngineError, Query};

/// A language in which `checks/NAME` tests `queries/NAME`.
struct Sql;

impl Adapter for Sql {
    fn handshake(&mut self, _: HandshakeParams) -> AdapterResult<Handshake> {
        Ok(Handshake::new("sql", "1.0.0"))
    }

    fn discover(&mut self) -> AdapterResult<Vec<TestItem>> {
        let test = |file: &str| TestItem { node_id: file.into(), file: file.into(), ..Default::default() };
        Ok(vec![test("checks/orders.sql"), test("checks/users.sql")])
    }

    fn static_deps(&mut self, params: StaticDepsParams) -> AdapterResult<StaticDeps> {
        let edge = |file: &String| Edge::new(file.replace("queries/", "checks/"), file);
        Ok(StaticDeps { edges: params.changed_files.iter().map(edge).collect(), ..Default::default() })
    }
}

#[tokio::main]
async fn main() -> Result<(), EngineError> {
    let sql = AdapterSpec::new("sql", &["**/*.sql"], Direct::new(|| Sql))?;
    let engine = Engine::start(".", vec![sql]).await?;
    let plan = engine.select(Query::changed(["queries/users.sql"])).await?;
    engine.shutdown().await;

    assert_eq!(plan.selected.len(), 1);
    assert_eq!(plan.selected[0].id, "checks/users.sql");
    Ok(())
}
