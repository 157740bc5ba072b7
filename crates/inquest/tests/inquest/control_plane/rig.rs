//! etcd, the API server, the controller manager and the scheduler on loopback. The test plays the kubelet.

use std::{
    fs::File,
    net::TcpListener,
    process::{Command, Stdio},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    kubernetes::kubeconfig,
    program::{Home, Process, Ran, eventually},
};

/// A pod with this image crashes.
pub const BROKEN: &str = "registry.test/cart:3";
/// The kubelet's port, at which every container has logged the same.
const LOG_SERVER: &str = r#"
import http.server, ssl, sys, time
class Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        line = "panic: environment variable PRICES_URL not set" if "previous=true" in self.path else "listening"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {line}\n".encode())
server, tls = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Logs), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("certs/apiserver.crt", "certs/apiserver.key")
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"#;

pub struct ControlPlane {
    servers: Vec<Process>,
    port: u16,
    pub home: Home,
}

impl ControlPlane {
    pub fn start() -> Self {
        let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, etcd, peer, logs] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let (etcd, peer) = (format!("http://127.0.0.1:{etcd}"), format!("http://127.0.0.1:{peer}"));
        let mut plane = Self { servers: Vec::new(), port, home: Home::new() };
        let token = format!("{:x}", rand::random::<u128>());
        plane.home.write("tokens.csv", format!("{token},admin,1,\"system:masters\"\n"));
        plane.write_kubeconfig("admin", &token);
        Ran::of(&mut plane.command("openssl genrsa -out sa.key 2048")).expect(0, "");

        plane.spawn(plane.command(&format!(
            "etcd --data-dir etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        )));
        plane.spawn(plane.command(&format!(
            "kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port} \
             --endpoint-reconciler-type none --cert-dir certs --token-auth-file tokens.csv --authorization-mode RBAC \
             --service-account-key-file sa.key --service-account-signing-key-file sa.key \
             --service-account-issuer https://127.0.0.1:{port} --service-cluster-ip-range 10.68.0.0/16 \
             --kubelet-preferred-address-types InternalIP"
        )));
        eventually("the API server", || {
            (plane.try_kubectl("get --raw /readyz").code == Some(0)).then_some(())
        });
        let shared = "--kubeconfig admin --secure-port 0 --leader-elect=false";
        let controllers = "deployment,replicaset,serviceaccount,endpointslice,garbagecollector";
        plane.spawn(plane.command(&format!("kube-controller-manager {shared} --controllers {controllers}")));
        plane.spawn(plane.command(&format!("kube-scheduler {shared}")));
        let mut log_server = plane.command("python3 -c");
        log_server.arg(LOG_SERVER).arg(logs.to_string());
        plane.spawn(log_server);

        plane.create(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "status": {
            "allocatable": {"cpu": "8", "memory": "8Gi", "pods": "50"}, "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": logs}}}}));
        plane.kubectl("taint node n1 node.kubernetes.io/not-ready-");
        plane
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.home.0.path()).env_clear().env("HOME", self.home.0.path());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    fn spawn(&mut self, mut command: Command) {
        let log = File::create(self.home.path(&format!("{}.log", command.get_program().display()))).unwrap();
        self.servers.push(Process(command.stdout(Stdio::null()).stderr(log).spawn().unwrap()));
    }

    fn write_kubeconfig(&self, name: &str, token: &str) {
        let server = format!("https://127.0.0.1:{}", self.port);
        self.home.write(
            name,
            kubeconfig(json!({"server": server, "certificate-authority": "certs/apiserver.crt"}), token),
        );
    }

    fn try_kubectl(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(&format!("kubectl --kubeconfig admin {line}")))
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> Ran {
        self.try_kubectl(line).expect(0, "")
    }

    fn create(&self, object: Value) {
        self.home.write("object.json", object);
        self.kubectl("create --filename object.json");
    }

    /// Applies a manifest that ships, and writes a kubeconfig for its service account, named as the account is.
    pub fn grant(&self, manifest: &str, namespace: &str, account: &str) {
        self.home.write("manifest.yaml", manifest);
        self.kubectl(&format!("create namespace {namespace}"));
        self.kubectl(&format!("--namespace {namespace} apply --filename manifest.yaml"));
        self.write_kubeconfig(
            account,
            self.kubectl(&format!("--namespace {namespace} create token {account}")).stdout.trim(),
        );
    }

    pub fn pods(&self) -> Vec<Value> {
        self.kubectl("--namespace shop get pods --output json").json()["items"].as_array().unwrap().clone()
    }

    /// Starts each pod that has a node, and removes each that was deleted. Either may lose a race, and is tried again.
    pub fn play_kubelet(&self) {
        for pod in self.pods() {
            let (name, container) =
                (pod["metadata"]["name"].as_str().unwrap(), &pod["spec"]["containers"][0]);
            if pod["metadata"]["deletionTimestamp"].is_string() {
                self.try_kubectl(&format!("--namespace shop delete pod {name} --force --grace-period 0"));
            } else if pod["spec"]["nodeName"].is_string() && pod["status"]["phase"] == "Pending" {
                let (is_ready, now) =
                    (container["image"] != BROKEN, Timestamp::now().strftime("%FT%TZ").to_string());
                let mut status = json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": is_ready,
                    "restartCount": 0, "state": {"running": {"startedAt": now}}});
                if !is_ready {
                    status["restartCount"] = json!(3);
                    status["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
                    status["lastState"] = json!({"terminated": {"reason": "Error", "exitCode": 2, "startedAt": now, "finishedAt": now}});
                }
                let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": now});
                let patch = json!({"status": {"phase": "Running", "conditions": [ready], "containerStatuses": [status]}});
                self.try_kubectl(&format!(
                    "--namespace shop patch pod {name} --subresource status --patch {patch}"
                ));
            }
        }
    }
}
