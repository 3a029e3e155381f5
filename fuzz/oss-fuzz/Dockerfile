# Build with the root of the repository as the context.
FROM gcr.io/oss-fuzz-base/base-builder-rust
RUN apt-get update && apt-get install -y --no-install-recommends zip patchelf libclang-dev libmpich-dev mpich
COPY . $SRC/layerfuzz
WORKDIR $SRC/layerfuzz
COPY fuzz/oss-fuzz/build.sh $SRC/
