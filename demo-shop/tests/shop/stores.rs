use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
    time::Duration,
};

use demo_shop::{Plan, Scenario, Stores};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tokio::process::{Child, Command};

use crate::{command, eventually, faults::failing, open};

const NOBODY: u32 = 65534;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn server(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    // PostgreSQL refuses to run as root.
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    command
}

async fn start_postgres(folder: &Path) -> (Child, String) {
    let made =
        server("initdb", folder).args(["data", "--username=shop", "--no-sync", "--no-locale"]).status().await;
    assert!(made.unwrap().success());
    let port = free_port().to_string();
    let postgres = server("postgres", folder)
        .args(["-D", "data", "-F", "-h", "127.0.0.1", "-k", "", "-p", &port])
        .spawn();
    let state = || fs::read_to_string(folder.join("data/postmaster.pid")).unwrap_or_default();
    eventually("PostgreSQL start", || state().contains("ready")).await;
    (postgres.unwrap(), format!("postgres://shop@127.0.0.1:{port}/postgres"))
}

async fn start_redis(folder: &Path) -> (Child, String) {
    let port = free_port().to_string();
    let redis =
        server("redis-server", folder).args(["--bind", "127.0.0.1", "--save", "", "--port", &port]).spawn();
    eventually("Redis start", || TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()).await;
    (redis.unwrap(), format!("redis://127.0.0.1:{port}"))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs initdb, postgres and redis-server"]
async fn orders_reach_postgres_stock_reaches_redis_and_the_real_pool_runs_dry() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let (mut postgres, postgres_url) = start_postgres(folder.path()).await;
    let (_redis, redis_url) = start_redis(folder.path()).await;
    let (mut shop, heard) =
        open(Stores { postgres: Some(postgres_url.clone()), redis: Some(redis_url.clone()) }).await;

    heard.wait_for("postgresql").await;
    heard.wait_for("SETEX").await;
    failing(&shop, |share| share < 0.02).await;
    let (database, driver) = tokio_postgres::connect(&postgres_url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(driver);
    let paid = database.query_one("SELECT count(*) FROM orders JOIN charges USING (id, total)", &[]).await;
    assert!(paid.unwrap().get::<_, i64>(0) > 0);
    let mut cache = redis::Client::open(redis_url).unwrap();
    assert!(redis::cmd("DBSIZE").query::<u32>(&mut cache).unwrap() > 0);

    let plan = Plan { warm_up: Duration::ZERO, ..Scenario::PoolExhaustion.plan(1) };
    shop.play(&plan).await.unwrap();
    heard.wait_for("no connection within").await;
    failing(&shop, |share| share > 0.3).await;
    command(&shop.admin_address().to_string(), &["restart", plan.faults[0].service().name()]).await.unwrap();
    failing(&shop, |share| share < 0.02).await;

    shop.close().await.unwrap();
    kill_process(Pid::from_raw(postgres.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
    postgres.wait().await.unwrap();
}
