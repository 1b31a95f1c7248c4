//! A Mosquitto of the test's own, which keeps its sessions through a restart.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use rumqttc::{Client, Event, MqttOptions, Packet, QoS};
use tempfile::TempDir;

pub const PASSWORD: &str = "hunter2-of-the-broker";

pub struct Mosquitto {
    folder: TempDir,
    /// Its host is no other test's, so its ports stay free while it is down.
    plain: SocketAddr,
    /// With [`Mosquitto::with_tls`], this takes only clients with a certificate.
    pub tls: SocketAddr,
    child: Option<Child>,
}

impl Mosquitto {
    pub fn new() -> Mosquitto {
        let mut broker = Mosquitto::unstarted();
        broker.start();
        broker
    }

    /// Its folder has `ca`, `server`, `client` and `stranger`, each as `.crt` and `.key`.
    pub fn with_tls() -> Mosquitto {
        let mut broker = Mosquitto::unstarted();
        let (host, port) = (broker.tls.ip(), broker.tls.port());
        let issued = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
        let server = format!("{issued} -addext subjectAltName=IP:{host}");
        for (name, more) in [("ca", ""), ("stranger", ""), ("client", issued), ("server", &server)]
        {
            broker.run(&format!(
                "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
            ));
        }
        let listener = format!(
            "listener {port} {host}\ncafile ca.crt\ncertfile server.crt\nkeyfile server.key\n\
             require_certificate true\n"
        );
        let config = broker.path("mosquitto.conf");
        fs::write(&config, fs::read_to_string(&config).unwrap() + &listener).unwrap();
        broker.start();
        broker
    }

    fn unstarted() -> Mosquitto {
        static COUNT: AtomicU8 = AtomicU8::new(2);
        let [.., high, low] = std::process::id().to_be_bytes();
        let host = Ipv4Addr::new(127, high, low, COUNT.fetch_add(1, Ordering::Relaxed));
        let free = [(); 2].map(|()| TcpListener::bind((host, 0)).unwrap());
        let [plain, tls] = free.map(|listener| listener.local_addr().unwrap());
        let broker = Mosquitto { folder: tempfile::tempdir().unwrap(), plain, tls, child: None };
        // Started as root, it would become a user who may not enter its folder.
        let config = format!(
            "user root\npersistence true\nmax_queued_messages 0\npassword_file passwords\n\
             log_type all\nlistener {} {host}\n",
            plain.port()
        );
        fs::write(broker.path("mosquitto.conf"), config).unwrap();
        broker.run(&format!("mosquitto_passwd -c -b passwords farm {PASSWORD}"));
        broker
    }

    fn run(&self, line: &str) {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        let output = command.args(words).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The `[mqtt]` of a farm that reads it.
    pub fn settings(&self) -> String {
        format!(
            "[mqtt]\nbroker = 'mqtt://{}'\nusername = 'farm'\npassword = '{PASSWORD}'\n",
            self.plain
        )
    }

    pub fn start(&mut self) {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let starts = self.logged(" running");
        let mut command = Command::new("/usr/sbin/mosquitto");
        command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder).stderr(log);
        self.child = Some(command.spawn().unwrap());
        self.logs(" running", starts + 1);
    }

    /// As its service is stopped.
    pub fn stop(&mut self) {
        let mut child = self.child.take().unwrap();
        signal(child.id(), "TERM");
        assert!(child.wait().unwrap().success());
    }

    /// How often its log has some text.
    pub fn logged(&self, text: &str) -> usize {
        fs::read_to_string(self.path("log")).unwrap().matches(text).count()
    }

    /// Waits until that is at least so often. The limit only keeps a broken build from hanging.
    #[track_caller]
    pub fn logs(&self, text: &str, times: usize) {
        let started = Instant::now();
        while self.logged(text) < times {
            assert!(started.elapsed() < Duration::from_secs(300), "no {text:?} in Mosquitto's log");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Returns once it has taken each topic and payload, at QoS 1.
    pub fn publish(&self, messages: &[(String, String)], is_retained: bool) {
        let mut options =
            MqttOptions::new("server", self.plain.ip().to_string(), self.plain.port());
        options.set_credentials("farm", PASSWORD).set_max_packet_size(1 << 24, 1 << 24);
        let (client, mut connection) = Client::new(options, messages.len());
        connection.eventloop.network_options.set_connection_timeout(300);
        for (topic, payload) in messages {
            client.publish(topic, QoS::AtLeastOnce, is_retained, payload.as_str()).unwrap();
        }
        let events = connection.iter().map(Result::unwrap);
        let taken = events.filter(|event| matches!(event, Event::Incoming(Packet::PubAck(_))));
        assert_eq!(taken.take(messages.len()).count(), messages.len());
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}

pub fn signal(process: u32, name: &str) {
    let script = format!("kill -s {name} {process}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}
