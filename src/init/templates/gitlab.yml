# Reviews every merge request, and proposes newer versions in scheduled pipelines.
# Replace YOUR_ORG with the owner of the stackbridge repository you use.
#
# CI_JOB_TOKEN can neither comment nor open a merge request. Add two masked CI/CD variables, each an
# access token with the `api` scope:
#   GITLAB_TOKEN       for the comment. Give it the Reporter role: every branch's jobs can read it.
#   STACKBRIDGE_TOKEN  for the bumps. Give it the Developer role, and protect the variable.
.stackbridge:
  stage: test
  image: alpine:3.22
  variables:
    GIT_DEPTH: "0"
    STACKBRIDGE_RELEASE: https://github.com/YOUR_ORG/stackbridge/releases/download/v0.1.0
  before_script:
    - apk add --no-cache curl git helm
    - |
      (
        cd "$(mktemp -d)"
        archive="stackbridge-$(uname -m)-unknown-linux-musl.tar.gz"
        curl --fail --silent --show-error --location --retry 3 --remote-name-all \
          "$STACKBRIDGE_RELEASE/$archive" "$STACKBRIDGE_RELEASE/$archive.sha256"
        sha256sum -c "$archive.sha256"
        tar -xzf "$archive" -C /usr/local/bin stackbridge
      )

stackbridge-review:
  extends: .stackbridge
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - failed=0
    - stackbridge generate --check || failed=1
    - stackbridge check || failed=1
    # Add `--fail-on danger` to block a merge that deletes data. A fork's pipeline has no token.
    - stackbridge diff ${GITLAB_TOKEN:+--comment} || failed=1
    - test "$failed" = 0

# Add a pipeline schedule for the default branch to run this.
stackbridge-bump:
  extends: .stackbridge
  resource_group: stackbridge-bump
  timeout: 45m
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - stackbridge bump --pr
