use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::{PROGRAM, command, eventually};

fn is_running(pid: u64) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn no_instance_outlives_the_shop_however_it_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let mut shop = Command::new(PROGRAM);
        shop.args(["run", "--admin", "127.0.0.1:0"]).env_clear().stderr(Stdio::piped()).kill_on_drop(true);
        let mut shop = shop.spawn().unwrap();
        let mut notes = BufReader::new(shop.stderr.take().unwrap()).lines();
        let opened = notes.next_line().await.unwrap().unwrap();
        let status = command(opened.rsplit(' ').next().unwrap(), &["status"]).await.unwrap();
        let status: Value = serde_json::from_str(&status).unwrap();
        let instances = status["instances"].as_array().unwrap();
        let pids: Vec<_> = instances.iter().map(|instance| instance["pid"].as_u64().unwrap()).collect();
        assert!(pids.len() >= 8 && pids.iter().copied().all(is_running));

        kill_process(Pid::from_raw(shop.id().unwrap() as i32).unwrap(), signal).unwrap();
        assert_eq!(shop.wait().await.unwrap().success(), signal == Signal::INT);
        eventually("the instances leave", || !pids.iter().copied().any(is_running)).await;
    }
}
