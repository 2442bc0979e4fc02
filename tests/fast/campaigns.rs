//! Tests of `campaign`, mostly on `corpus/campaign`, which has five injected bugs.

use crate::support::campaigns::*;
use crate::support::*;
use serde_json::json;

#[test]
fn foreign_and_newer_databases_are_rejected_and_not_modified() {
    let campaign_tree = corpus("campaign");
    let work_directory = tree(&[("notes.db", "my notes\n")]);
    let [notes, foreign, newer] =
        ["notes.db", "foreign.db", "newer.db"].map(|name| work_directory.path().join(name));
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE builds (x)").unwrap();
    run_successfully(&campaign_tree, &newer, &["run", "-n1", "--no-learn"]);
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    let before = snapshot(work_directory.path());
    for (database, expected_error) in
        [(&notes, "not a campaign"), (&foreign, "not a campaign"), (&newer, "format 2")]
    {
        for arguments in
            [&["run"][..], &["report"], &["export"], &["merge", database.to_str().unwrap()]]
        {
            let run = run_campaign_command(&campaign_tree, database, arguments);
            assert!(run.status == 2 && run.stderr.contains(expected_error), "{}", run.stderr);
        }
    }
    assert_eq!(snapshot(work_directory.path()), before);
}

#[test]
fn format_1_database_keeps_its_builds_causes_and_logs() {
    let work_directory = tree(&[]);
    let database = work_directory.path().join("old.db");
    rusqlite::Connection::open(&database)
        .unwrap()
        .execute_batch(&read(&corpus(""), "campaign-1.sql"))
        .unwrap();
    let report = read_report(&database);
    assert_eq!(
        (&report["builds"], &find_cluster(&report, "station-typeset")["cause"]),
        (&json!(4), &json!({"MANUAL": "y"}))
    );
    assert!(
        run_successfully(
            work_directory.path(),
            &database,
            &["show", &find_cluster(&report, "station-typeset")["builds"][0].to_string()]
        )
        .contains("not found")
    );
}
