/* What the hub's tests share: a mock with one large file, an empty cache, and ways to look at it.
 */
#ifndef UTTER_TESTS_HUB_FIXTURE_H
#define UTTER_TESTS_HUB_FIXTURE_H

#include "hub/hub.h"
#include "support/mock_hub.h"
#include "support/support.h"

#define REPO "maker/voices"
#define MODEL "en/model.onnx"
#define COMMIT_2 "2222222222222222222222222222222222222222"
#define COMMIT_3 "3333333333333333333333333333333333333333"

enum { MODEL_BYTES = 100000 };

extern mock_hub *hub;
extern char model[MODEL_BYTES];
extern const char *model_etag;

int start_mock(void **state);
int stop_mock(void **state);
#define mock_test(test) cmocka_unit_test_setup_teardown(test, start_mock, stop_mock)
#define behave(...) mock_hub_behave(hub, (mock_hub_behaviour){ __VA_ARGS__ })

/* Moves HF_HOME to a new folder. */
void use_empty_cache(void);

/* A path inside REPO's folder in the cache. */
const char *repo_path(const char *format, ...) PRINTF_LIKE(1, 2);
const char *blob_path(void);
const char *partial_path(void);
const char *lock_path(void);

/* Writes a file and the folders that lead to it. */
void plant(const char *path, const void *bytes, size_t size);

/* Fetches from REPO and drops the path. */
utter_status fetch(const char *file, const hub_options *options);

void assert_holds(const char *path, const void *bytes, size_t size);
void assert_fetches(const char *file, const hub_options *options, const void *bytes, size_t size);

/* The model arrives whole, and no partial file is left. */
void assert_fetches_model(const hub_options *options);

/* Nothing has a final name. */
void assert_model_absent(void);

/* `want` has a line for each name. Frees the list. */
void assert_names(buffer *names, const char *want);

#endif
