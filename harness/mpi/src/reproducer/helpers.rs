//! The C that a reproducer's statements may need. Each piece is included only if it is used.

use super::Detail;

/// What in the rest of the program calls for a piece, and the piece. Each may use earlier ones.
pub fn pieces(detail: Detail, has_maps: bool, has_rounds: bool) -> Vec<(&'static str, String)> {
    let (parameter, place) =
        if has_maps { ("map, ", "place(at, i * sizeof(T), map)") } else { ("", "(at) + i") };
    let index = if has_rounds { "(i + shift / sizeof(T))" } else { "i" };
    let check = |name: &str, differs: &str| {
        format!(
            "#define {name}(T, at, n, {parameter}...) EACH(T, at, n, {parameter}if ({differs} && !wrong++) \\\n    \
             printf(\"rank %d: value %ld is %.20Lg, not %.20Lg\\n\", rank, i, *p + 0.0L, want + 0.0L), __VA_ARGS__)"
        )
    };
    let each = format!(
        "/* Visits n values of type T. Those listed repeat. */\n\
         #define EACH(T, at, n, {parameter}action, ...) for (long i = 0; i < n; i++) {{ static const T v[] = {{__VA_ARGS__}}; \\\n    \
         T *p = (T *){place}, want = v[{index} % (sizeof v / sizeof *v)]; action; }}"
    );
    let fixed = |text: &str| text.trim().to_owned();
    vec![
        ("ARRAY(", fixed(ARRAY)),
        ("place(", fixed(PLACE)),
        ("EACH(", each),
        (
            "PUT(",
            format!(
                "#define PUT(T, at, n, {parameter}...) EACH(T, at, n, {parameter}*p = want, __VA_ARGS__)"
            ),
        ),
        ("EXPECT(", check("EXPECT", "memcmp(p, &want, sizeof want)")),
        ("EXPECT_TRUTH(", check("EXPECT_TRUTH", "!*p != !want")),
        ("buffer(", fixed(if detail == Detail::Full { MAPPED_BUFFER } else { BUFFER })),
        ("erase(", fixed(ERASE)),
        ("untouched(", fixed(UNTOUCHED)),
        ("expect_seat(", fixed(SEAT)),
        ("&notes", fixed(BARRIER)),
        ("be_late(", fixed(LATE)),
    ]
}

const ARRAY: &str = "
#define ARRAY(T, ...) memcpy(malloc(sizeof (T[]){__VA_ARGS__}), (T[]){__VA_ARGS__}, sizeof (T[]){__VA_ARGS__})";

const PLACE: &str = "
/* Where a byte of data lies. A map is a size and an extent, then pairs of an offset and a length. */
static char *place(char *at, long byte, const long *map) {
    if (!map) return at + byte;
    at += byte / map[0] * map[1];
    for (byte %= map[0], map += 2; byte >= map[1]; map += 2) byte -= map[1];
    return at + map[0] + byte;
}";

const BUFFER: &str = "
static char *buffer(long bytes, int fill) { return (char *)memset(malloc(bytes + 512), fill, bytes + 512) + 256; }";

const MAPPED_BUFFER: &str = "
/* New pages, in the place of the old ones if given, with 256 spare bytes on each side. */
static char *buffer(char *old, long bytes, int fill) {
    if (old) munmap(old -= 256, bytes + 512);
    char *at = old ? old : (char *)mmap(0, bytes + (1 << 18), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + (1 << 16);
    at = mmap(at, bytes + 512, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    return (char *)memset(at, fill, bytes + 512) + 256;
}";

const ERASE: &str = "
/* Puts the fill back where data belongs, so that only stray writes remain. */
static void erase(char *at, long bytes, const long *map, int fill) { while (bytes--) *place(at, bytes, map) = fill; }";

const UNTOUCHED: &str = r#"
static void untouched(char *at, long bytes, int fill) {
    for (long i = -256; i < bytes + 256; i++)
        if (at[i] != (char)fill && !wrong++) printf("rank %d: byte %ld is no data, but was written\n", rank, i);
}"#;

const SEAT: &str = r#"
static void expect_seat(MPI_Comm comm, int want_rank, int want_size) {
    int own, size;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    if ((own != want_rank || size != want_size) && !wrong++)
        printf("rank %d: became %d of %d, not %d of %d\n", rank, own, size, want_rank, want_size);
}"#;

const BARRIER: &str = r#"
/* A rank that has left a barrier tells its peers. One that hears it before entering needs no clock. */
static MPI_Comm notes;
static MPI_Request *noted;
static int note_count;
static void tell_left(int peer, int barrier) {
    noted = realloc(noted, (note_count += 2) * sizeof *noted);
    MPI_Isend(NULL, 0, MPI_BYTE, peer, barrier, notes, &noted[note_count - 2]);
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, barrier, notes, &noted[note_count - 1]);
}
static void enter(int barrier) {
    MPI_Status note;
    int heard;
    MPI_Iprobe(MPI_ANY_SOURCE, barrier, notes, &heard, &note);
    if (heard && !wrong++) printf("rank %d left the barrier before rank %d entered\n", note.MPI_SOURCE, rank);
}"#;

const LATE: &str = "
/* Probing lets the notes arrive meanwhile. */
static void be_late(int milliseconds) {
    for (int heard; milliseconds--; usleep(1000)) MPI_Iprobe(MPI_ANY_SOURCE, 0, notes, &heard, MPI_STATUS_IGNORE);
}";
