//! Plans as people write them, and get them wrong.

use layerfuzz_core::Case;
use layerfuzz_mpi::Plan;

#[test]
fn a_plan_as_people_save_it_reads_like_a_clean_one() {
    let clean = "layerfuzz plan 1\nranks 3\nsplit new=1 members=2,0\n\
                 bcast comm=1 count=4 type=vector(2,1,3,int)\n";
    let saved = "\u{feff}layerfuzz plan 1\r\n\r\n ranks\t3 # few\r\nsplit members = 2, 0  new=1\r\n\
                 bcast  type=vector( 2, 1, 3, int ) count =4 comm= 1";
    assert_eq!(saved.parse::<Plan>().unwrap().to_string(), clean);
}

#[test]
fn the_holes_that_the_bounds_of_a_filetype_make_are_whole_values() {
    let parse = |lower: u8| {
        let filetype = format!("resized({lower},20,struct([1],[12],[int]))");
        format!("layerfuzz plan 1\nranks 1\nfile new=1\nfile_write_at file=1 filetype={filetype}")
            .parse::<Plan>()
    };
    assert!(parse(4).is_ok());
    assert!(parse(1).unwrap_err().message.contains("must be whole values"));
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let deep = format!("bcast type={}int{}", "dup(".repeat(100_000), ")".repeat(100_000));
    let table = [
        ("brodcast", "unknown step `brodcast`"),
        ("bcast rot=1", "`bcast` has no field or flag `rot`"),
        ("bcast root=2", "the communicator has 2 ranks"),
        ("bcast comm=7", "there is no communicator 7"),
        ("bcast count=many", "`many` is not a value for `count`"),
        ("bcast type=number", "unknown datatype `number`"),
        ("bcast count=3 type=contiguous(2,int)", "no whole number"),
        ("bcast send=int recv=float", "signatures differ"),
        ("bcast count=18446744073709551615", "limited to 1 TiB"),
        ("bcast type=vector(4096,2000000000,2000000000,double)", "limited to 1 TiB"),
        ("allreduce op=band type=double", "`band` does not apply to `double`"),
        ("gatherv count=1", "takes 2 counts"),
        ("set LD_PRELOAD=x", "not a tuning value"),
        (&deep, "nested deeper than the limit"),
    ];
    for (line, cause) in table {
        let error = format!("layerfuzz plan 1\nranks 2\n\n{line}").parse::<Plan>().unwrap_err();
        assert!(error.line == 4 && error.message.contains(cause), "{error}");
    }
}

#[test]
fn a_plans_controls_are_valid_and_keep_its_transport_but_not_its_algorithm() {
    for ranks in 1..4 {
        let settings = "set transport=tcp\nset coll_tuned_barrier_algorithm=tree";
        let plan: Plan =
            format!("layerfuzz plan 1\nranks {ranks}\n{settings}\nbcast").parse().unwrap();
        assert_eq!(plan.controls().len(), 2);
        for text in plan.controls().iter().map(Plan::to_string) {
            assert!(
                text.parse::<Plan>().is_ok() && text.contains("tcp") && !text.contains("tree"),
                "{text}"
            );
        }
    }
}
