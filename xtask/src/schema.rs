//! `cargo xtask schema`: the HTTP API against its OpenAPI document, with Schemathesis.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::{Tally, build_debug_tally, campaign, run};

use crate::python::Python;

const PACKAGES: &[&str] = &["schemathesis==4.32.5"];
const CONFIG: &str = include_str!("schemathesis.toml");

/// Sends generated requests, valid and not, to a throwaway server, and checks its replies against
/// /openapi.json.
///
/// It needs python3, and installs Schemathesis under target/.
#[derive(clap::Args)]
pub struct Schema {
    /// Random requests for each operation.
    #[arg(long, default_value_t = 20)]
    examples: u32,
    /// Another seed makes other requests.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Schema {
    pub fn run(self) -> Result<()> {
        let (python, dir) = (Python::install("schema", PACKAGES)?, tempfile::tempdir()?);
        let tally = Tally::spawn(
            Command::new(build_debug_tally()?).args(["--durability", "everysec"]).current_dir(&dir),
        )?;
        fill(&tally)?;
        let document = without_webhooks(tally.call("GET /openapi.json", Value::Null)?)?;
        fs::write(dir.path().join("openapi.json"), document.to_string())?;
        fs::write(dir.path().join("schemathesis.toml"), CONFIG)?;

        let mut schemathesis = python.program("schemathesis");
        schemathesis.current_dir(&dir).env("no_proxy", "*").args(["run", "openapi.json"]);
        schemathesis
            .arg(format!("--url=http://{}", tally.http))
            .arg(format!("--seed={}", self.seed));
        run(schemathesis.arg(format!("--max-examples={}", self.examples)))
    }
}

/// Makes what the document's examples name, so that requests get further than a 404.
fn fill(tally: &Tally) -> Result<()> {
    for name in ["news", "spare"] {
        tally.call(&format!("PUT /v1/campaigns/{name}"), campaign(1000))?;
        tally.call(&format!("PUT /v1/boards/{name}"), json!({}))?;
        tally.call(&format!("PUT /v1/sites/{name}"), json!({}))?;
    }
    let order = json!({"user": "42", "order": "42", "amount": "68", "segment": "new"});
    tally.call("POST /v1/campaigns/news/orders", order)?;
    tally.call(
        "POST /v1/boards/news/articles",
        json!({"id": "42", "poster": "42", "title": "Hi"}),
    )?;
    tally.call("POST /v1/sites/news/visits", json!({"path": "/", "visitor": "42"}))?;
    Ok(())
}

/// The server sends requests to a campaign's webhook, so none may be generated.
fn without_webhooks(mut document: Value) -> Result<Value> {
    let settings = &mut document["components"]["schemas"]["CampaignSettings"];
    let removed =
        settings["properties"].as_object_mut().and_then(|fields| fields.remove("webhook"));
    removed.context("a campaign's webhook has moved; keep it out of the generated requests")?;
    ensure!(!settings.to_string().contains("webhook"), "an example of a campaign has a webhook");
    Ok(document)
}
