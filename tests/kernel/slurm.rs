//! Campaigns on a real Slurm of one node, which the test starts on loopback, and on a mock.

use crate::support::campaigns::{CampaignFixture, read_samples, run_campaign_command, wait_until};
use crate::support::*;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Stdio};

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn start_daemons(state_directory: &Path) -> [Daemon; 3] {
    let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
    let [user, host] = [["id", "-un"], ["uname", "-n"]]
        .map(|[name, flag]| run(isolated(name).arg(flag)).stdout.trim().to_owned());
    let host = host.split('.').next().unwrap();
    let state_path = state_directory.display();
    let settings = format!(
        "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}\n\
         CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nSlurmUser={user}\nSlurmdUser={user}\n\
         AuthInfo=socket={state_path}/munge.socket\nStateSaveLocation={state_path}\nSlurmdSpoolDir={state_path}\n\
         SlurmctldPidFile={state_path}/controller.pid\nSlurmdPidFile={state_path}/node.pid\nProctrackType=proctrack/pgid\n\
         TaskPlugin=task/none\nMpiDefault=none\nMailProg=/bin/true\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU\n\
         SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1\nSlurmdParameters=config_overrides\n\
         NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2\nPartitionName=all Nodes=node Default=YES\n"
    );
    write(state_directory, "slurm.conf", settings);
    write(state_directory, "munge.key", Vec::from_iter((0..128).map(|_| fastrand::u8(..))));
    std::fs::set_permissions(state_directory.join("munge.key"), PermissionsExt::from_mode(0o600))
        .unwrap();
    let spawn_daemon = |name: &str, arguments: &[String]| {
        let mut command = isolated(format!("/usr/sbin/{name}"));
        command.args(arguments).env("SLURM_CONF", state_directory.join("slurm.conf"));
        Daemon(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    };
    let files =
        [("socket", "socket"), ("key-file", "key"), ("pid-file", "pid"), ("seed-file", "seed")];
    let files = files.map(|(flag, suffix)| format!("--{flag}={state_path}/munge.{suffix}"));
    let munge = spawn_daemon("munged", &[&files[..], &["-Ff".into()]].concat());
    wait_until(|| state_directory.join("munge.socket").exists());
    [
        spawn_daemon("slurmctld", &["-D".into()]),
        spawn_daemon("slurmd", &["-D".into(), "-Nnode".into()]),
        munge,
    ]
}

#[test]
fn job_array_matches_local_results_even_if_its_submitter_is_killed() {
    let campaign_tree = corpus("campaign");
    let state = tree(&[]);
    let work_directory = tree(&[]);
    let _daemons = start_daemons(state.path());
    let settings = state.path().join("slurm.conf");
    let run_slurm_command = |program: &str, arguments: &[&str]| {
        Run::from(isolated(program).env("SLURM_CONF", &settings).args(arguments).output().unwrap())
            .stdout
    };
    wait_until(|| run_slurm_command("sinfo", &["-ho", "%t"]).trim() == "idle");
    let [local_database, slurm_database] =
        ["here.db", "the cluster's.db"].map(|name| work_directory.path().join(name));
    let create_submit_command = || {
        let mut command = command(&campaign_tree);
        command.args([
            "campaign",
            "run",
            "-n8",
            "--no-learn",
            "--slurm",
            "--sbatch=--time=5",
            "--db",
        ]);
        command.arg(&slurm_database).env("SLURM_CONF", &settings);
        command
    };
    let mut first = create_submit_command().spawn().unwrap();
    wait_until(|| !read_samples(&slurm_database).is_empty());
    first.kill().unwrap();
    first.wait().unwrap();
    let retry_count =
        read_samples(&slurm_database).iter().filter(|row| row.ends_with("missing-tool")).count();
    run(&mut create_submit_command());
    run_campaign_command(&campaign_tree, &local_database, &["run", "-n8", "--no-learn"]);
    assert_eq!(
        (read_samples(&slurm_database).len(), read_samples(&slurm_database)),
        (8, read_samples(&local_database))
    );
    assert_eq!(
        run_slurm_command("squeue", &["-hr", "--states=all"]).lines().count(),
        8 + retry_count,
        "only the retries were submitted twice"
    );
}

const TWO_TASKS: [&str; 3] = ["-n2", "--no-learn", "--slurm"];
const TWO_PASSED: &str = "2 builds: 2 passed";

/// A `before` hook that keeps each array pending until the file `start` exists.
const WAIT_FOR_START: &str =
    r#"until [ -e "$state/start" ] || [ ! -d "$state" ]; do sleep 0.05; done"#;

/// Returns the last task index of each submitted array.
fn read_submissions(fixture: &CampaignFixture) -> Vec<String> {
    let text = std::fs::read_to_string(fixture.external().join("submissions")).unwrap_or_default();
    text.lines().map(String::from).collect()
}

#[test]
fn mock_results_that_become_visible_after_the_job_ends_are_collected() {
    let fixture = CampaignFixture::with_slurm("true");
    write(fixture.external(), "synchronous", "");
    let delay_results = r#"mv ../*.result "$state"
        (until [ -e "$state/reported-end" ]; do sleep 0.05; done; sleep 1; mv "$state"/*.result ..) &"#;
    write(fixture.external(), "after", delay_results);
    assert_eq!(fixture.run(&TWO_TASKS), TWO_PASSED);
    assert_eq!(read_submissions(&fixture), ["1"]);
    assert!(!fixture.external().join("builds.db.slurm").exists());
}

#[test]
fn mock_tasks_with_an_empty_or_truncated_result_are_resubmitted() {
    for size in [0, 20] {
        let fixture = CampaignFixture::with_slurm("true");
        write(fixture.external(), "synchronous", "");
        write(
            fixture.external(),
            "after",
            format!(r#"truncate -s {size} ../*.1.result; rm "$state/after""#),
        );
        assert_eq!(fixture.run(&TWO_TASKS), TWO_PASSED);
        assert_eq!(read_submissions(&fixture), ["1", "0"]);
    }
}

#[test]
fn mock_tasks_refuse_a_tree_that_was_edited_while_they_were_pending() {
    let fixture = CampaignFixture::with_slurm(". ./table.inc");
    write(fixture.root(), "table.inc", "true\n");
    let edit = format!(r#"echo false >{}/table.inc; rm "$state/before""#, fixture.root().display());
    write(fixture.external(), "before", edit);
    let run = Run::from(fixture.command(&TWO_TASKS).output().unwrap());
    assert!(run.stderr.contains("table.inc changed"), "{}", run.stderr);
    assert_eq!((run.status, fixture.count_rows()), (2, 0));
    write(fixture.root(), "table.inc", "true\n");
    assert_eq!(fixture.run(&TWO_TASKS), TWO_PASSED);
}

#[test]
fn mock_runs_that_share_a_database_all_finish() {
    let fixture = CampaignFixture::with_slurm("true");
    write(fixture.external(), "before", WAIT_FOR_START);
    let children = ["--seed=1", "--seed=1", "--seed=2"]
        .map(|seed| fixture.command(&TWO_TASKS).arg(seed).stdout(Stdio::piped()).spawn().unwrap());
    wait_until(|| read_submissions(&fixture).len() == 3);
    write(fixture.external(), "start", "");
    for child in children {
        assert_eq!(Run::from(child.wait_with_output().unwrap()).stdout.trim_end(), TWO_PASSED);
    }
    assert_eq!(fixture.count_rows(), 4);
}

#[test]
fn mock_array_of_a_killed_run_is_adopted() {
    let fixture = CampaignFixture::with_slurm("true");
    write(fixture.external(), "before", WAIT_FOR_START);
    let mut child = fixture.command(&TWO_TASKS).spawn().unwrap();
    let spool = fixture.external().join("builds.db.slurm");
    wait_until(|| {
        spool
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.path().join("id").exists())
    });
    child.kill().unwrap();
    child.wait().unwrap();
    write(fixture.external(), "start", "");
    assert_eq!(fixture.run(&TWO_TASKS), TWO_PASSED);
    assert_eq!(read_submissions(&fixture), ["1"]);
}
