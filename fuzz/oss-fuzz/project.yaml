# To submit this, put the repository's address here and in the Dockerfile, and add a primary_contact.
main_repo: https://example.org/layerfuzz.git
language: rust
sanitizers:
  - address
fuzzing_engines:
  - libfuzzer
