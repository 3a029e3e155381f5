#define EXPECT_AFTER(call, holds) if (call, !(holds) && !wrong++) \
    printf("rank %d: after %s, %s is false\n", rank, #call, #holds)
