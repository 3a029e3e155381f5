//! The C that the exact form's statements may need.

/// Each piece, after the text whose presence in the program shows that it is used. A piece may use
/// earlier ones.
pub fn pieces(is_mapped: bool, has_maps: bool, has_rounds: bool) -> Vec<(&'static str, String)> {
    let (map, place) =
        if has_maps { ("map, ", "place(at, i * sizeof(T), map)") } else { ("", "(at) + i") };
    let index = if has_rounds { "(i + shift / sizeof(T))" } else { "i" };
    let head = |name: &str| format!("#define {name}(T, at, n, {map}...) EACH(T, at, n, {map}");
    let check = |name: &str, differs: &str| {
        let format = r#""rank %d: value %ld is %.20Lg, expected %.20Lg\n""#;
        let lines = [
            head(name).trim_end().to_owned(),
            format!("if ({differs} && errors++ < 10)"),
            format!("    printf({format},"),
            "            rank, i, *p + 0.0L, want + 0.0L), __VA_ARGS__)".to_owned(),
        ];
        lines.join(" \\\n    ")
    };
    let each = [
        &format!("#define EACH(T, at, n, {map}action, ...) do for (long i = 0; i < n; i++) {{"),
        "static const T values[] = {__VA_ARGS__};",
        &format!("T *p = (T *){place};"),
        &format!("T want = values[{index} % (sizeof values / sizeof *values)];"),
        "action; } while (0)",
    ];
    let each = "/* Visits n values of type T. Those listed repeat. */\n".to_owned()
        + &each.join(" \\\n    ");
    let fixed = |text: &str| text.trim().to_owned();
    let buffer = if is_mapped { include_str!("mapped_buffer.c") } else { include_str!("buffer.c") };
    vec![
        ("shift", "static _Thread_local long shift;".to_owned()),
        ("place(", fixed(include_str!("place.c"))),
        ("EACH(", each),
        ("PUT(", head("PUT") + "*p = want, __VA_ARGS__)"),
        ("EXPECT(", check("EXPECT", "memcmp(p, &want, sizeof want)")),
        ("EXPECT_TRUTH(", check("EXPECT_TRUTH", "!*p != !want")),
        ("buffer(", fixed(buffer)),
        ("erase(", fixed(include_str!("erase.c"))),
        ("untouched(", fixed(include_str!("untouched.c"))),
    ]
}

/// The body of a user operator, for elements of `size` bytes that lie as `map` says.
pub fn operator(commutative: bool, size: u64, map: &str) -> Vec<String> {
    let mut lines = vec![
        format!("for (long i = 0; i < *len * {size}L; i++) {{"),
        format!("    unsigned char a = *place(in, i, {map});"),
        format!("    unsigned char *b = (unsigned char *)place(inout, i, {map});"),
    ];
    let statements: &[&str] = match commutative {
        true => &["    *b = a + *b;", "}"],
        false => &[
            "    /* Composes x -> high * x + low, modulo 16. */",
            "    *b = (a >> 4) * (*b >> 4) << 4 | (((a >> 4) * *b + a) & 15);",
            "}",
        ],
    };
    lines.extend(statements.iter().map(ToString::to_string));
    lines
}
