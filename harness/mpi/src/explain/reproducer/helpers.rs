//! The C that a reproducer's statements may need. Each piece is included only if it is used.

use super::Detail;

/// Each piece, after the text whose presence in the program shows that it is used. A piece may use
/// earlier ones.
pub fn pieces(detail: Detail, has_maps: bool, has_rounds: bool) -> Vec<(&'static str, String)> {
    let (parameter, place) =
        if has_maps { ("map, ", "place(at, i * sizeof(T), map)") } else { ("", "(at) + i") };
    let index = if has_rounds { "(i + shift / sizeof(T))" } else { "i" };
    let head =
        |name: &str| format!("#define {name}(T, at, n, {parameter}...) EACH(T, at, n, {parameter}");
    let check = |name: &str, differs: &str| {
        let format = r#""rank %d: value %ld is %.20Lg, not %.20Lg\n""#;
        let report = format!("printf({format}, rank, i, *p + 0.0L, want + 0.0L)");
        format!("{}if ({differs} && !wrong++) \\\n    {report}, __VA_ARGS__)", head(name))
    };
    let each = format!(
        "/* Visits n values of type T. Those listed repeat. */\n\
         #define EACH(T, at, n, {parameter}action, ...) for (long i = 0; i < n; i++) \
         {{ static const T v[] = {{__VA_ARGS__}}; \\\n    \
         T *p = (T *){place}, want = v[{index} % (sizeof v / sizeof *v)]; action; }}"
    );
    let fixed = |text: &str| text.trim().to_owned();
    vec![
        ("ARRAY(", fixed(include_str!("c/array.c"))),
        ("place(", fixed(include_str!("c/place.c"))),
        ("EACH(", each),
        ("PUT(", head("PUT") + "*p = want, __VA_ARGS__)"),
        ("EXPECT(", check("EXPECT", "memcmp(p, &want, sizeof want)")),
        ("EXPECT_TRUTH(", check("EXPECT_TRUTH", "!*p != !want")),
        (
            "buffer(",
            fixed(if detail == Detail::Full {
                include_str!("c/mapped_buffer.c")
            } else {
                include_str!("c/buffer.c")
            }),
        ),
        ("erase(", fixed(include_str!("c/erase.c"))),
        ("untouched(", fixed(include_str!("c/untouched.c"))),
        ("EXPECT_AFTER(", fixed(include_str!("c/expect_after.c"))),
        ("&notes", fixed(include_str!("c/barrier.c"))),
        ("be_late(", fixed(include_str!("c/late.c"))),
    ]
}

/// A user operator from its parameters on, for elements of `size` bytes that lie as `map` says.
pub fn operator(commutative: bool, size: u64, map: &str) -> String {
    let statement = match commutative {
        true => "*b = a + *b;",
        false => concat!(
            "*b = (a >> 4) * (*b >> 4) << 4 | (((a >> 4) * *b + a) & 15);",
            " /* composes x -> high * x + low, modulo 16 */",
        ),
    };
    let (a, b) =
        (format!("*place(in, i, {map})"), format!("(unsigned char *)place(inout, i, {map})"));
    let lines = [
        "(void *in, void *inout, int *count, MPI_Datatype *type) {",
        &format!("    for (long i = 0; i < *count * {size}L; i++) {{"),
        &format!("        unsigned char a = {a}, *b = {b};"),
        &format!("        {statement}"),
        "    }",
        "}",
    ];
    lines.join("\n")
}
