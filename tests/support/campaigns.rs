//! Fixtures that the fast and the kernel tests of `campaigns` share.

use crate::support::*;
use serde_json::Value;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) fn run_campaign_command(tree: &Path, database: &Path, arguments: &[&str]) -> Run {
    coroner(
        tree,
        &[&["campaign", arguments[0], "--db", database.to_str().unwrap()], &arguments[1..]]
            .concat(),
    )
}

/// Runs a `campaign` subcommand, asserts that it succeeds without diagnostics, and returns stdout.
pub(crate) fn run_successfully(tree: &Path, database: &Path, arguments: &[&str]) -> String {
    let run = run_campaign_command(tree, database, arguments);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout
}

pub(crate) fn read_report(database: &Path) -> Value {
    run_campaign_command(database.parent().unwrap(), database, &["report", "--format=json"]).json()
}

pub(crate) fn find_cluster<'a>(report: &'a Value, message_prefix: &str) -> &'a Value {
    let mut clusters = report["clusters"].as_array().unwrap().iter();
    clusters
        .find(|cluster| cluster["message"].as_str().unwrap().starts_with(message_prefix))
        .unwrap_or_else(|| panic!("no cluster message starts with {message_prefix:?}: {report:#}"))
}

/// Returns the first column of each row, or no rows if the tables do not exist yet.
pub(crate) fn query_strings(database: &Path, sql: &str) -> Vec<String> {
    let connection = rusqlite::Connection::open(database).unwrap();
    connection.busy_timeout(Duration::from_secs(60)).unwrap();
    let Ok(mut statement) = connection.prepare(sql) else { return Vec::new() };
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

pub(crate) fn read_samples(database: &Path) -> Vec<String> {
    query_strings(
        database,
        "SELECT origin || digest || outcome FROM builds WHERE role = 'sample' ORDER BY 1",
    )
}

pub(crate) fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed().as_secs() < 300, "the condition is still false after 300 s");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Creates a tree with the bool symbols `names`, whose build runs the shell `command`.
pub(crate) fn create_script_tree(names: &str, command: &str) -> tempfile::TempDir {
    let kconfig = String::from_iter(
        names.split(' ').map(|name| format!("config {name}\n\tbool \"{name}\"\n")),
    );
    let settings = "[build]\ncommand = \"sh build.sh\"\nheader = \"config.h\"\n";
    tree(&[
        ("Kconfig", &kconfig),
        ("coroner.toml", settings),
        ("build.sh", &format!(". ./.config\n{command}\n")),
    ])
}

/// Runs the array in the background. `before` and `after` are hooks in its own directory.
const MOCK_SBATCH: &str = r#"#!/bin/sh
state=$(dirname "$0")
while :; do
	case $1 in
	--array=*) last_index=${1#--array=0-} ;;
	--chdir) cd "$2" && shift ;;
	--*) ;;
	*) break ;;
	esac
	shift
done
echo "$last_index" >>"$state/submissions"
: >"$state/job-$$"
{
	[ ! -e "$state/before" ] || . "$state/before"
	for index in $(seq 0 "$last_index"); do SLURM_ARRAY_TASK_ID=$index sh "$@"; done
	[ ! -e "$state/after" ] || . "$state/after"
	rm -f "$state/job-$$"
} >/dev/null 2>&1 &
[ ! -e "$state/synchronous" ] || wait
echo $$
"#;

const MOCK_SQUEUE: &str = r#"#!/bin/sh
state=$(dirname "$0")
for job_id; do :; done
if [ -e "$state/job-$job_id" ]; then echo "${job_id}_0"; else : >"$state/reported-end"; fi
"#;

/// A tree with a script as its build, and a directory outside it that is first on `PATH` and
/// holds the database.
pub(crate) struct CampaignFixture {
    tree: tempfile::TempDir,
    external: tempfile::TempDir,
}

impl CampaignFixture {
    pub(crate) fn new(build_command: &str) -> Self {
        CampaignFixture { tree: create_script_tree("A B", build_command), external: tree(&[]) }
    }

    /// Also installs the mock `sbatch` and `squeue`.
    pub(crate) fn with_slurm(build_command: &str) -> Self {
        let fixture = CampaignFixture::new(build_command);
        fixture.install("sbatch", MOCK_SBATCH);
        fixture.install("squeue", MOCK_SQUEUE);
        fixture
    }

    pub(crate) fn root(&self) -> &Path {
        self.tree.path()
    }

    pub(crate) fn external(&self) -> &Path {
        self.external.path()
    }

    pub(crate) fn database(&self) -> std::path::PathBuf {
        self.external().join("builds.db")
    }

    /// A child process writes the file, because an inherited writable descriptor prevents `exec`.
    pub(crate) fn install(&self, name: &str, script: &str) {
        let install = r#"printf %s "$1" >"$2" && chmod +x "$2""#;
        run(isolated("sh").args(["-c", install, "sh", script]).arg(self.external().join(name)));
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> std::process::Command {
        let search_path =
            format!("{}:{}", self.external().display(), std::env::var("PATH").unwrap());
        let mut command = command(self.root());
        command.args(["campaign", "run", "--db"]).arg(self.database()).args(arguments);
        command.env("PATH", search_path);
        command
    }

    /// Returns the summary line of a successful run.
    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        run(&mut self.command(arguments)).stdout.trim_end().into()
    }

    pub(crate) fn count_rows(&self) -> usize {
        read_samples(&self.database()).len()
    }
}
