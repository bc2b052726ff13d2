# Copy to .gitlab-ci.yml. A merge request gets its plan as a note. The default branch is planned
# again, and that very plan is applied when someone starts the `apply` job.
#
#   BCTL_IMAGE        bctl's image, which has helm, sops, git and curl
#   KUBECONFIG_PLAN   (file) a kubeconfig that can only read
#   KUBECONFIG_APPLY  (file, protected) one that can write
#   NOTE_TOKEN        (masked) a project access token with the `api` scope
stages: [plan, apply]

default:
  image: $BCTL_IMAGE

plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - bctl plan --kubeconfig "$KUBECONFIG_PLAN" --all-clusters -o markdown > plan.md
    - |
      echo "PLAN_IDS=$(sed -n 's/^PLAN_ID: .\([0-9a-f]*\).*/\1/p' plan.md | paste -sd, -)" > plan.env
  # This runs after a failure too, so the note carries the error.
  after_script:
    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ]; then
        curl --fail --silent --show-error --output /dev/null \
          --header "PRIVATE-TOKEN: $NOTE_TOKEN" --data-urlencode body@plan.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    when: always
    paths: [plan.md]
    reports:
      dotenv: plan.env

apply:
  stage: apply
  needs: [plan]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  environment: prod
  resource_group: prod
  script:
    - bctl apply --kubeconfig "$KUBECONFIG_APPLY" --all-clusters --expect "$PLAN_IDS"
