//! `tally demo`.

use std::process::Command;

use xtask::{Tally, wait_until};

use crate::{TALLY, get};

#[test]
fn the_demo_has_a_past_and_a_present_for_each_job_and_touches_no_data() {
    let dir = tempfile::tempdir().unwrap();
    let mut command = Command::new(TALLY);
    command.arg("demo").current_dir(&dir).env("TALLY_DATA", dir.path().join("real"));
    let tally = Tally::spawn(command.env("TALLY_DURABILITY", "always")).unwrap();

    let stats = &get(&tally, "/v1/campaigns/double12")["stats"];
    for outcome in ["granted", "below_minimum", "not_first", "refunded", "flagged", "sold_out"] {
        assert!(stats["outcomes"][outcome].as_u64() > Some(0), "no {outcome} in {stats}");
    }
    assert!(stats["coupons_used"].as_u64() > Some(100), "{stats}");
    assert!(get(&tally, "/v1/campaigns/double12/hours")["hours"].as_array().unwrap().len() > 24);
    assert_eq!(get(&tally, "/v1/boards/news")["stats"]["articles"], 36);
    assert!(get(&tally, "/v1/sites/shop")["stats"]["days"].as_u64() >= Some(89));

    let views = || get(&tally, "/v1/sites/shop")["stats"]["views"].as_u64();
    let before = views();
    wait_until("a live visit came", || views() > before).unwrap();
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
