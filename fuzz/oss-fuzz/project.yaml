# A submission to the hosted service must add homepage, main_repo and primary_contact.
language: rust
sanitizers:
  - address
fuzzing_engines:
  - libfuzzer
