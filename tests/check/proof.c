#include "check/proof.h"

int failed_findings(const char *name, const utter_checker_options *options)
{
    static const char *const verdicts[] = { "pass", "fail", "note" };
    utter_checker *checker;
    assert_ok(utter_checker_open(name, NULL, options, &checker));
    int failures = 0;
    utter_status status;
    for (const utter_finding *f; (status = utter_checker_read(checker, &f)) == UTTER_OK && f;) {
        print_message("%s  %s: %s (%.3g)\n", verdicts[f->verdict], f->step, f->text, f->value);
        failures += f->verdict == UTTER_FAILED;
    }
    const bool has_loaded = utter_checker_model(checker);
    utter_checker_free(checker);
    if (status == UTTER_ENETWORK) {
        print_message("%s\n", utter_last_error());
        skip();
    }
    assert_ok(status);
    require(has_loaded);
    return failures;
}

void the_model_passes_its_check(void **state)
{
    assert_int_equal(failed_findings(*state, NULL), 0);
}
