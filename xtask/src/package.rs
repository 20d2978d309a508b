//! `cargo xtask package`: the crates as users get them, outside the checkout.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::{Tally, campaign, cargo, run, workspace};

const JOBS: [&str; 3] = ["coupon", "voting", "uvcount"];

/// Packages each crate, installs tally from the packages and from a git URL, and tries both.
///
/// It works on a copy of the checkout, with its uncommitted changes.
#[derive(clap::Args)]
pub struct Package {}

impl Package {
    pub fn run(self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let (dir, repository) = (scratch.path(), scratch.path().join("repository"));
        let crates = published_crates()?;
        let version = commit_a_copy(&repository)?;

        let url = format!("file://{}", repository.display());
        install(dir, "from-git", &["--git", &url, "--locked", "server"])?;

        package(&repository, &version, &crates, dir)?;
        install(dir, "from-packages", &["--path", "server"])?;
        JOBS.iter().try_for_each(|job| depend_on(dir, job))
    }
}

/// Cargo in `dir`. It builds in the checkout's `target/`, where most dependencies are compiled
/// already, but leaves its products in `dir`, so that the checkout's own binary stays.
fn cargo_in(dir: &Path, arguments: &[&str]) -> Command {
    let mut command = cargo(arguments);
    command.current_dir(dir).env("CARGO_TARGET_DIR", dir.join("target"));
    command.env("CARGO_BUILD_BUILD_DIR", workspace().join("target"));
    command.env("CARGO_PROFILE_DEV_DEBUG", "false");
    command
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Their names. Each must have what a registry's page shows.
fn published_crates() -> Result<Vec<String>> {
    let metadata = output(&mut cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let checked = packages.iter().filter(|package| package["publish"].is_null()).map(|package| {
        let name = package["name"].as_str().context("a package has no name")?;
        for key in ["description", "license", "readme", "keywords", "categories", "rust_version"] {
            ensure!(!package[key].is_null() && package[key] != json!([]), "{name} has no {key}");
        }
        Ok(name.into())
    });
    checked.collect()
}

/// Makes a repository of the files that git does not ignore, and gives the crates' version there.
fn commit_a_copy(repository: &Path) -> Result<String> {
    fs::create_dir(repository)?;
    let git =
        |arguments: &[&str]| output(Command::new("git").args(arguments).current_dir(repository));
    git(&["init", "--quiet"])?;
    git(&[&format!("--work-tree={}", workspace().display()), "add", "--all"])?;
    git(&["checkout-index", "--all"])?;

    // Cargo takes a version from git or a registry never to change, and would use what it has built
    // or unpacked before. So the version names the contents.
    let (plain, tree) = (env!("CARGO_PKG_VERSION"), git(&["write-tree"])?);
    let (version, manifest) = (format!("{plain}+{tree:.12}"), repository.join("Cargo.toml"));
    let [from, to] = [plain, &version].map(|version| format!("\nversion = \"{version}\""));
    fs::write(&manifest, fs::read_to_string(&manifest)?.replacen(&from, &to, 1))?;
    run(&mut cargo_in(repository, &["update", "--workspace", "--quiet"]))?;

    let identity = ["-c", "user.name=xtask", "-c", "user.email=", "-c", "commit.gpgsign=false"];
    git(&[&identity[..], &["commit", "--all", "--quiet", "--message=Copy"]].concat())?;
    Ok(version)
}

/// Unpacks each crate's package in `dir`, where they then stand in for the registry's.
fn package(repository: &Path, version: &str, crates: &[String], dir: &Path) -> Result<()> {
    let selection = crates.iter().map(|name| format!("--package={name}"));
    run(cargo_in(repository, &["package"]).args(selection))?;

    let mut patches = String::from("[patch.crates-io]\n");
    for name in crates {
        let archive = repository.join(format!("target/package/{name}-{version}.crate"));
        run(Command::new("tar").arg("-xzf").arg(archive).current_dir(dir))?;
        fs::rename(dir.join(format!("{name}-{version}")), dir.join(name))?;
        if name != "server" {
            patches += &format!("{name}.path = \"{name}\"\n");
        }
    }
    fs::create_dir(dir.join(".cargo"))?;
    Ok(fs::write(dir.join(".cargo/config.toml"), patches)?)
}

fn install(dir: &Path, root: &str, source: &[&str]) -> Result<()> {
    run(cargo_in(dir, &["install", "--debug", "--root", root]).args(source))?;
    let binary = dir.join(root).join("bin/tally");
    let tally = Tally::spawn(Command::new(binary).current_dir(dir.join(root)))?;
    check_pages(&tally)?;
    check_jobs(&tally)?;
    eprintln!("== tally works, installed {}", root.replace('-', " "));
    Ok(())
}

fn check_pages(tally: &Tally) -> Result<()> {
    let get = |path: &str| {
        let reply = tally.send(&format!("GET /{}", path.trim_start_matches('/')), &[], "")?;
        ensure!(reply.status == 200 && !reply.text.is_empty(), "{path} gave {reply:?}");
        Ok(reply)
    };
    let console = get("/")?;
    ensure!(console.content_type == "text/html", "the console is {}", console.content_type);
    let links =
        ["src=\"", "href=\""].into_iter().flat_map(|start| console.text.split(start).skip(1));
    let assets = links.filter_map(|rest| rest.split('"').next());
    let assets = assets.filter(|link| link.ends_with(".js") || link.ends_with(".css"));
    assets.chain(["/t.js", "/docs/", "/openapi.json"]).try_for_each(|path| get(path).map(drop))
}

fn check_jobs(tally: &Tally) -> Result<()> {
    tally.call("PUT /v1/campaigns/sale", campaign(1))?;
    let order = json!({"user": "ann", "order": "1", "amount": "68", "segment": "new"});
    assert_eq!(tally.call("POST /v1/campaigns/sale/orders", order)?["outcome"], "granted");

    tally.call("PUT /v1/boards/news", json!({}))?;
    tally.call("POST /v1/boards/news/articles", json!({"poster": "ann", "title": "Hello"}))?;
    let vote = json!({"article": "1", "user": "bo"});
    assert_eq!(tally.call("POST /v1/boards/news/votes", vote)?["votes"], 2);

    tally.call("PUT /v1/sites/blog", json!({"timezone": "Asia/Shanghai"}))?;
    let at = "2015-12-11T23:00:00Z";
    tally.call("POST /v1/sites/blog/visits", json!({"path": "/", "visitor": "ann", "at": at}))?;
    let mut count = redis::cmd("UV.COUNT");
    count.arg(&["blog", "2015-12-12", "2015-12-12"]);
    assert_eq!(count.query::<u64>(&mut tally.connect()?)?, 1);
    Ok(())
}

/// Runs the example in the README of a job's package as a new project, which must not need tokio.
fn depend_on(dir: &Path, job: &str) -> Result<()> {
    let project = dir.join(format!("uses-{job}"));
    run(cargo_in(dir, &["new", "--quiet", "--vcs=none"]).arg(&project))?;
    let manifest = fs::read_to_string(project.join("Cargo.toml"))?;
    let dependencies = format!("{job} = \"{}\"\ntoml = \"1\"\n", env!("CARGO_PKG_VERSION"));
    fs::write(project.join("Cargo.toml"), manifest + &dependencies)?;
    let readme = format!("#![doc = include_str!(\"../../{job}/README.md\")]");
    fs::write(project.join("src/lib.rs"), readme)?;

    let tested = output(&mut cargo_in(&project, &["test", "--doc"]))?;
    ensure!(!tested.contains(" 0 passed"), "the README of {job} has no example");
    let tree = output(&mut cargo_in(&project, &["tree", "--quiet", "--prefix=none"]))?;
    ensure!(!tree.lines().any(|line| line.starts_with("tokio")), "{job} needs tokio:\n{tree}");
    eprintln!("== {job} works as a library, without tokio");
    Ok(())
}
