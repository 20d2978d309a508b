//! A `tally` process on free loopback ports, for tests and benchmarks.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// Builds the release binary, and gives its path.
pub fn build_tally() -> Result<PathBuf> {
    build("--release")
}

/// The same without optimization, for a task that measures nothing.
pub fn build_debug_tally() -> Result<PathBuf> {
    // With the features of the workspace's other builds, so that it shares their work.
    build("--workspace")
}

fn build(option: &str) -> Result<PathBuf> {
    let arguments = ["build", "--bin=tally", option, "--message-format=json-render-diagnostics"];
    let built = crate::cargo(&arguments).stderr(Stdio::inherit()).output()?;
    ensure!(built.status.success(), "tally does not build");
    let mut messages =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    messages
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("cargo built no executable")
}

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// The settings of a campaign that is on now, with `stock` packs of four coupons for each segment.
pub fn campaign(stock: u64) -> Value {
    let coupons = [("5", "30"), ("15", "129"), ("20", "188"), ("28", "269")]
        .map(|(off, min_spend)| json!({"off": off, "min_spend": min_spend}));
    let pack = |id| json!({"id": id, "stock": stock, "valid_days": 30, "coupons": coupons});
    json!({
        "currency": "CNY", "starts": "2015-01-01T00:00:00+08:00", "ends": "2099-01-01T00:00:00Z",
        "min_amount": "68", "packs": {"new": pack("gift-new"), "old": pack("gift-old")},
    })
}

/// A running server, which is killed without warning when dropped.
#[derive(Debug)]
pub struct Tally {
    child: Child,
    /// `127.0.0.1:PORT`.
    pub http: String,
    /// `127.0.0.1:PORT`.
    pub resp: String,
    /// What it printed at the start.
    pub banner: Vec<String>,
    agent: ureq::Agent,
}

/// An HTTP reply.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub content_type: String,
    pub text: String,
}

impl Reply {
    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

impl Tally {
    /// Runs `binary` with `args`, and waits until it is ready.
    pub fn start(binary: impl AsRef<OsStr>, args: &[&str]) -> Result<Self> {
        Self::spawn(Command::new(binary).args(args))
    }

    /// The same for a command that ends in `tally` and its arguments, such as one under `taskset`.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let mut child = command
            .args(["--http", "127.0.0.1:0", "--resp", "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .spawn()?;
        let lines =
            BufReader::new(child.stdout.take().context("no output")?).lines().map_while(Result::ok);
        let banner: Vec<_> = lines.take_while(|line| !line.starts_with("  Data")).collect();
        let address =
            |start| banner.iter().find_map(|line| line.strip_prefix(start)).map(String::from);
        let (http, resp) = (address("  HTTP  http://"), address("  RESP  redis://"));
        let (http, resp) =
            http.zip(resp).with_context(|| format!("tally did not start: {:?}", child.wait()))?;
        let agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        Ok(Self { child, http, resp, banner, agent })
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends `request`, which is a method and a path, like `GET /healthz`.
    pub fn send(
        &self,
        request: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Reply> {
        let (method, path) = request.split_once(' ').context("give a method and a path")?;
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.http));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = match body.as_ref() {
            [] => self.agent.run(request.body(())?),
            body => self.agent.run(request.body(body)?),
        }?;
        let content_type = response.body().mime_type().unwrap_or_default().into();
        let text =
            String::from_utf8_lossy(&response.body_mut().with_config().read_to_vec()?).into();
        Ok(Reply { status: response.status().as_u16(), content_type, text })
    }

    /// Sends JSON, or nothing for null, and gives the JSON of a reply that must be a success.
    pub fn call(&self, request: &str, body: Value) -> Result<Value> {
        let reply =
            self.send(request, &[], if body.is_null() { String::new() } else { body.to_string() })?;
        ensure!(reply.status == 200, "{request} gave {reply:?}");
        Ok(reply.json())
    }

    /// A new connection to the RESP port.
    pub fn connect(&self) -> Result<redis::Connection> {
        Ok(redis::Client::open(format!("redis://{}", self.resp))?.get_connection()?)
    }

    /// Sends a signal, such as `TERM`, and waits for nothing.
    pub fn signal(&self, name: &str) -> Result<()> {
        crate::server::signal(self.pid(), name)
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(mut self) -> Result<ExitStatus> {
        self.signal("TERM")?;
        Ok(self.child.wait()?)
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        // Either fails only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
