//! Machines as network namespaces, on a network that has no way out, and an object store on it.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use super::Process;
use crate::support::again::run_again;

/// Where the test and its servers are.
pub const HUB: &str = "10.0.0.254";
/// Of the store. With them set, no client asks a metadata service for others.
const KEYS: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];

/// Runs the calling test again in namespaces of its own, which take all that it made with them.
pub fn isolated(test: impl FnOnce()) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let mut binary = Command::new("unshare");
    binary.args(["--net", "--pid", "--kill-child", "--mount-proc"]);
    binary.arg(std::env::current_exe().unwrap()).envs(KEYS);
    run_again(binary, || {
        for words in [
            "link set lo up",
            // Without an address of its own, a bridge takes another as ports are cut off and return.
            "link add name hub address 02:00:00:00:00:fe type bridge",
            &format!("address add {HUB}/24 dev hub"),
            "link set hub up",
        ] {
            Process::start(ip(words)).succeeds();
        }
        test();
    });
}

fn ip(words: &str) -> Command {
    let mut command = Command::new("ip");
    command.args(words.split(' '));
    command
}

pub struct Machine {
    number: usize,
    /// Keeps the namespace alive.
    holder: Process,
}

impl Machine {
    pub fn new(number: usize) -> Machine {
        let mut hold = Command::new("unshare");
        hold.args(["--net", "sh", "-c", "echo ready; exec sleep infinity"]);
        let mut machine = Machine { number, holder: Process::start(hold) };
        machine.holder.says("ready", 1);
        let cable = format!(
            "link add name port{number} master hub type veth peer name eth0 netns {}",
            machine.holder.id()
        );
        Process::start(ip(&cable)).succeeds();
        for words in [
            "link set lo up",
            &format!("address add {}/24 dev eth0", machine.host()),
            "link set eth0 up",
        ] {
            machine.start(&ip(words)).succeeds();
        }
        Process::start(ip(&format!("link set port{number} up"))).succeeds();
        machine
    }

    pub fn host(&self) -> String {
        format!("10.0.0.{}", self.number + 1)
    }

    pub fn start(&self, command: &Command) -> Process {
        let mut inside = Command::new("nsenter");
        inside
            .args(["--net", "--target", &self.holder.id()])
            .arg(command.get_program())
            .args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => inside.env(name, value),
                None => inside.env_remove(name),
            };
        }
        Process::start(inside)
    }

    /// While it is cut off, its packets vanish and nobody is told.
    pub fn set_connected(&self, is_connected: bool) {
        let master = if is_connected { "master hub" } else { "nomaster" };
        Process::start(ip(&format!("link set port{} {master}", self.number))).succeeds();
    }
}

/// SeaweedFS, with one bucket.
pub struct Store {
    pub endpoint: String,
    _process: Process,
    _folder: TempDir,
}

impl Store {
    pub const URL: &str = "s3://farms/simulated";

    pub fn new() -> Store {
        let program =
            std::env::var_os("SOILFLOW_TEST_WEED").expect("SOILFLOW_TEST_WEED is not set");
        let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new(program));
        command.args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-master.telemetry=false",
            "-master.peers=none",
        ]);
        command.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=100MiB",
        ]);
        command.args(["-s3", &format!("-s3.ip.bind={HUB}"), "-s3.port.iceberg=0"]);
        command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        command.current_dir(&folder);
        let mut process = Process::start(command);
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        // A folder under /buckets is a bucket.
        process.runs_until(|| {
            agent.put("http://127.0.0.1:8888/buckets/farms/ready").send("ready").is_ok()
        });
        process.runs_until(|| std::net::TcpStream::connect((HUB, 8333)).is_ok());
        Store { endpoint: format!("http://{HUB}:8333"), _process: process, _folder: folder }
    }

    pub fn settings(&self) -> String {
        format!("[storage]\nurl = '{}'\nendpoint = '{}'\n", Store::URL, self.endpoint)
    }
}
