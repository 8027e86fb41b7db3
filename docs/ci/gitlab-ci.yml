# Assumes an image with tamiz and the project's own toolchains.
#
# The shared store is a folder in GitLab's cache. That cache crosses from branch to branch under one key, but GitLab keeps
# one for protected branches and one for the rest. So no merge request can write what the default branch reads, and
# none can read it either. With a bucket in place of the folder, merge requests gain from the default branch too.
stages: [test]

test:
  variables:
    GIT_DEPTH: "0" # the merge base must be in the clone
    TAMIZ_SHARED_URL: file://$CI_PROJECT_DIR/.tamiz/shared
    TAMIZ_SHARED_MODE: write
  cache:
    key: tamiz
    paths: [.tamiz/shared]
    when: always # a failed run must be known too
  script:
    - git fetch origin "$CI_DEFAULT_BRANCH"
    - tamiz run --junit junit.xml
  after_script:
    - find .tamiz/shared -type f -mtime +36 -delete
  artifacts:
    when: always
    reports:
      junit: junit.xml
