//! What the table holds, through failures, interruptions and shards.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rayon::prelude::*;

use super::*;

const THREE_POINTS: &str = "--vary alpha=1,2,4 -- theory";

#[test]
fn a_row_holds_the_axes_the_scalars_and_the_command() {
    let bench = Bench::new();
    let line = "--vary prior.p=-1 --vary prior=a,b:p=0 --vary alpha=1:2:2 -- theory --alpha=9";
    let answer = |a| Ok(json!({ "mse": a, "alpha": a, "trace": [1], "gap": null, "by": "=1+1" }));
    bench.sweep(line, answer).unwrap();
    assert_eq!(
        bench.table(),
        "prior.p,prior,alpha,mse,gap,by,error,command\n\
         -1,a,1,1.0,,'=1+1,,theory --alpha 1 --prior a:p=-1\n\
         -1,a,2,2.0,,'=1+1,,theory --alpha 2 --prior a:p=-1\n\
         -1,b:p=0,1,1.0,,'=1+1,,theory --alpha 1 --prior b:p=-1\n\
         -1,b:p=0,2,2.0,,'=1+1,,theory --alpha 2 --prior b:p=-1\n"
    );
    assert_eq!(bench.files(), 1);
}

#[test]
fn failures_are_recorded_and_then_retried() {
    let bench = Bench::new();
    let fragile = |alpha| match alpha {
        1.0 => Err("--alpha is\ntoo small, sorry".to_owned()),
        4.0 => panic!("at {alpha}"),
        _ => theory(alpha),
    };
    let first = on_threads(1, || bench.sweep(THREE_POINTS, fragile)).unwrap();
    assert_eq!((first.computed, first.failed, first.unconverged), (3, 2, 1));
    assert_eq!(
        bench.table(),
        "alpha,mse,converged,error,command\n\
         1,,,\"'--alpha is too small, sorry\",theory --alpha 1\n\
         2,0.5,false,,theory --alpha 2\n\
         4,,,panicked: at 4,theory --alpha 4\n"
    );
    let second = bench.sweep(THREE_POINTS, theory).unwrap();
    let expected = Summary {
        points: 3,
        computed: 2,
        resumed: 1,
        failed: 0,
        unconverged: 1,
        first_error: None,
    };
    assert_eq!(second, expected);
}

#[test]
fn a_row_is_on_disk_before_the_next_point_starts() {
    let bench = Bench::new();
    let count_lines = |_| Ok(json!({ "lines": bench.table().lines().count() }));
    on_threads(1, || bench.sweep(THREE_POINTS, count_lines)).unwrap();
    assert!(bench.table().contains("\n2,2,") && bench.table().contains("\n4,3,"));
}

#[test]
fn a_file_cut_anywhere_after_its_header_resumes_to_the_same_table() {
    let bench = Bench::new();
    bench.sweep(THREE_POINTS, theory).unwrap();
    let whole = bench.table();
    for cut in whole.find('\n').unwrap() + 1..=whole.len() {
        bench.set_table(&whole[..cut]);
        let summary = bench.sweep(THREE_POINTS, theory).unwrap();
        assert_eq!(summary.resumed, whole[..cut].matches('\n').count() - 1);
        assert_eq!(bench.table(), whole);
    }
}

#[test]
fn columns_do_not_depend_on_which_point_came_first() {
    let varied = |alpha| match alpha {
        1.0 => Ok(json!({ "z": 1, "y": null })),
        2.0 => Ok(json!({ "z": 2, "x": 2 })),
        _ => Ok(json!({ "w": 4, "z": 4 })),
    };
    let direct = Bench::new();
    direct.sweep(THREE_POINTS, varied).unwrap();
    assert!(direct.table().starts_with("alpha,w,x,y,z,error,command\n1,,,,1,"));
    for first in ["1", "2", "4", "4,2", "1,4"] {
        let bench = Bench::new();
        let part = format!("--vary alpha={first} -- theory");
        bench.sweep(&part, varied).unwrap();
        bench.sweep(THREE_POINTS, varied).unwrap();
        assert_eq!(bench.table(), direct.table());
    }
}

#[test]
fn shards_deal_out_the_rows_of_the_whole() {
    let rows = |shard: &str| -> Vec<String> {
        let bench = Bench::new();
        let line = format!("--shard {shard} --vary alpha=1:4:4 --vary n=1,2 -- theory");
        bench.sweep(&line, theory).unwrap();
        bench.table().lines().skip(1).map(String::from).collect()
    };
    let whole = rows("0/1");
    for index in 0..3 {
        let expected: Vec<_> = whole.iter().skip(index).step_by(3).cloned().collect();
        assert_eq!(rows(&format!("{index}/3")), expected);
    }
    assert!(rows("8/9").is_empty());
}

#[test]
fn shards_merge_into_the_whole_table_whatever_their_headers() {
    let uneven = |alpha: f64| match alpha as usize {
        1 => Ok(json!({ "mse": 1.0, "angle": 0.5 })),
        2 => Err("no luck".to_owned()),
        _ => theory(alpha),
    };
    let (whole, bench) = (Bench::new(), Bench::new());
    whole.sweep(THREE_POINTS, uneven).unwrap();
    for index in 0..4 {
        bench.sweep(&format!("--shard {index}/4 {THREE_POINTS}"), uneven).unwrap();
        fs::rename(bench.path("grid.csv"), bench.path(&index.to_string())).unwrap();
    }
    let summary = bench.sweep(&format!("--merge @2 @3 @1 @0 {THREE_POINTS}"), uneven).unwrap();
    assert_eq!((summary.resumed, summary.computed, bench.table()), (2, 1, whole.table()));

    let refusal = |line: &str| bench.sweep(line, uneven).unwrap_err().to_string();
    fs::remove_file(bench.path("grid.csv")).unwrap();
    assert!(refusal("--merge @0 --vary alpha=2,4 -- theory").starts_with("cannot merge"));
    assert!(refusal(&format!("--merge @absent {THREE_POINTS}")).contains("absent"));
    assert!(!bench.path("grid.csv").exists());
}

#[test]
fn no_more_points_are_open_than_there_are_threads() {
    let open = AtomicUsize::new(0);
    let parallel_inside = |_| {
        assert!(open.fetch_add(1, SeqCst) < 3);
        let sum: usize = (0..2000).into_par_iter().with_max_len(10).sum();
        open.fetch_sub(1, SeqCst);
        Ok(json!({ "sum": sum }))
    };
    let sweep = || Bench::new().sweep("--vary alpha=1:200:200 -- theory", parallel_inside);
    assert_eq!(on_threads(3, sweep).unwrap().failed, 0);
}

#[test]
fn points_that_cannot_share_the_memory_run_one_at_a_time() {
    let most_at_once = |bytes: &str| {
        let (open, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let linger = |alpha| {
            most.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(50));
            open.fetch_sub(1, SeqCst);
            theory(alpha)
        };
        let (bench, line) = (Bench::new(), format!("--vary alpha=1:8:8 -- theory --bytes {bytes}"));
        on_threads(3, || bench.sweep(&line, linger)).unwrap();
        assert_eq!(bench.table().lines().count(), 9);
        most.into_inner()
    };
    assert_eq!(most_at_once("1e18"), 1);
    assert!(most_at_once("1000") > 1);
}
