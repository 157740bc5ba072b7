//! PostgreSQL, Redis and their exporters, on loopback.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path, process::Stdio, time::Duration};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio_postgres::{Client, NoTls};

const NOBODY: u32 = 65534;
pub const MAX_CONNECTIONS: usize = 20;

pub struct Rig {
    postgres_port: u16,
    pub redis_url: String,
    /// The name of each server, and the URL of its exporter.
    pub exporters: [(&'static str, String); 2],
    pub postgres: Child,
    pub redis: Child,
    _exporters: [Child; 2],
    _folder: TempDir,
}

impl Rig {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let run = |line: &str| program(line, folder.path());
        assert!(run("initdb data --username=admin --no-sync --no-locale").status().await.unwrap().success());
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [postgres_port, redis_port, ports @ ..] = listeners.map(|it| it.local_addr().unwrap().port());

        let settings = format!(
            "-c max_connections={MAX_CONNECTIONS} -c log_lock_waits=on -c deadlock_timeout=100 -c log_line_prefix="
        );
        let postgres = format!(
            "postgres -D data -F -h 127.0.0.1 -p {postgres_port} -c unix_socket_directories= {settings}"
        );
        let postgres = run(&postgres).stderr(Stdio::piped()).spawn().unwrap();
        let redis = run(&format!("redis-server --bind 127.0.0.1 --port {redis_port}")).spawn().unwrap();
        let redis_url = format!("redis://127.0.0.1:{redis_port}");
        let of_postgres =
            run(&format!("prometheus-postgres-exporter --web.listen-address=127.0.0.1:{}", ports[0]))
                .env(
                    "DATA_SOURCE_NAME",
                    format!("postgres://admin@127.0.0.1:{postgres_port}/postgres?sslmode=disable"),
                )
                .spawn();
        let of_redis = run(&format!(
            "prometheus-redis-exporter -web.listen-address 127.0.0.1:{} -redis.addr {redis_url}",
            ports[1]
        ))
        .spawn();
        let [first, second] = ports.map(|port| format!("http://127.0.0.1:{port}/metrics"));
        let rig = Self {
            exporters: [("seats-db", first), ("seats-cache", second)],
            _exporters: [of_postgres.unwrap(), of_redis.unwrap()],
            _folder: folder,
            postgres_port,
            redis_url,
            postgres,
            redis,
        };
        let schema = "CREATE ROLE app LOGIN; CREATE ROLE etl LOGIN; CREATE TABLE seats (id int); GRANT ALL ON seats TO app, etl";
        for _ in 0..600 {
            if let Ok(admin) = rig.connect("admin").await {
                admin.batch_execute(schema).await.unwrap();
                return rig;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("PostgreSQL did not start");
    }

    pub async fn connect(&self, user: &str) -> Result<Client, tokio_postgres::Error> {
        let settings = format!(
            "host=127.0.0.1 port={} user={user} dbname=postgres options=--statement_timeout=400",
            self.postgres_port
        );
        let (client, connection) = tokio_postgres::connect(&settings, NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

fn program(line: &str, folder: &Path) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    // PostgreSQL refuses to run as root.
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.args(words).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    command
}
