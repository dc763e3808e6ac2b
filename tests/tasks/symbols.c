/* IPA as people write it, for each model that takes phonemes. */
#include <string.h>

#include "stress/speakers.h"

static const speaker_id TAKE_PHONEMES[] = { PIPER, KOKORO, VALLE };

static speaker speakers[SPEAKERS];
static utter_model *models[SPEAKERS];
static speaker_id current;

static spoken said(const char *text, utter_speak_options options)
{
    options.seed = 1;
    options.settings = speakers[current].settings;
    return speak_whole(models[current], text, options);
}

static int symbols_warned_of(spoken s)
{
    return count_of_words(s.warnings, "has no symbol");
}

static void assert_same(const char *text, const char *plain, utter_speak_options options)
{
    const spoken got = said(text, options);
    if (!rows_equal(got.samples, said(plain, options).samples) || symbols_warned_of(got))
        fail_test("%s reads \"%s\" unlike \"%s\". %s", speakers[current].name, text, plain,
                  got.warnings);
}

TEST(other_spellings_of_a_sound_are_that_sound)
{
    static const char *const cases[][3] = {
        /* written; for Piper and VALL-E; for Kokoro, where that differs */
        { "ʤˈæm ʧˈɪp", "dʒˈæm tʃˈɪp", "d͡ʒˈæm t͜ʃˈɪp" },
        { "kˈæʦ ˈæʣ", "kˈæts ˈædz", "kˈæt͡s ˈæd͡z" },
        { "d͡ʒˈa͡ɪ", "dʒˈaɪ", "ʤˈaɪ" },
        { "gˈɝl", "ɡˈɜɹl" },
        { "bõ ʪ", "bo\u0303 ls" },
    };
    for (size_t m = 0; m < COUNT_OF(TAKE_PHONEMES); m++) {
        current = TAKE_PHONEMES[m];
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            assert_same(cases[i][0], cases[i][1 + (current == KOKORO && cases[i][2])],
                        SPEAKING(.flags = UTTER_SPEAK_PHONEMES));
    }
    current = KOKORO;
    const utter_speak_options ipa = SPEAKING(.flags = UTTER_SPEAK_PHONEMES);
    assert_false(rows_equal(said("ʤ", ipa).samples, said("dʒ", ipa).samples));
}

TEST(wherever_the_ipa_comes_from)
{
    const char *path = scratch_path("words.txt"), *entry = "gem = [[gˈɝ]]\n";
    write_file(path, entry, strlen(entry));
    utter_lexicon *lexicon;
    assert_ok(utter_lexicon_open(path, &lexicon));
    for (size_t m = 0; m < COUNT_OF(TAKE_PHONEMES); m++) {
        current = TAKE_PHONEMES[m];
        const char *plain = "Go [[ɡˈɜɹ]].";
        assert_same("Go [[gˈɝ]].", plain, SPEAKING());
        assert_same("Go [[gˈɝ]].", plain, SPEAKING(.flags = UTTER_SPEAK_RAW));
        assert_same("Go gem.", plain, SPEAKING(.lexicon = lexicon));
        assert_same("<speak>Go <phoneme ph='gˈɝ'>x</phoneme>.</speak>", plain, SPEAKING());
    }
    utter_lexicon_free(lexicon);
}

TEST(an_unknown_symbol_is_named_once_and_only_a_few_are)
{
    for (size_t m = 0; m < COUNT_OF(TAKE_PHONEMES); m++) {
        current = TAKE_PHONEMES[m];
        const spoken twice = said("Go [[ʘa]]. Go [[ʘá]].", SPEAKING());
        assert_int_equal(symbols_warned_of(twice), 2);
        require(strstr(twice.warnings, "\"ʘ\" (U+0298)") && strstr(twice.warnings, "(U+0301)"));
        const spoken many = said("aабвгдежзиклмноп", SPEAKING(.flags = UTTER_SPEAK_PHONEMES));
        assert_int_equal(symbols_warned_of(many), 8);
        assert_int_equal(count_of_words(many.warnings, "No more"), 1);
    }
}

TEST(ordinary_text_has_no_unknown_symbols)
{
    const char *text = "“Zoë’s loch — ½ [sic] {of} it…” ¿Qué? A-B 音 at 5%/day; Москва’s button.";
    for (size_t m = 0; m < COUNT_OF(TAKE_PHONEMES); m++) {
        current = TAKE_PHONEMES[m];
        assert_int_equal(symbols_warned_of(said(text, SPEAKING())), 0);
    }
    current = VALLE;
    assert_int_equal(symbols_warned_of(said("Fünf Stück.", SPEAKING(.language = "de"))), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_spellings_of_a_sound_are_that_sound),
        cmocka_unit_test(wherever_the_ipa_comes_from),
        cmocka_unit_test(an_unknown_symbol_is_named_once_and_only_a_few_are),
        cmocka_unit_test(ordinary_text_has_no_unknown_symbols),
    };
    for (size_t m = 0; m < COUNT_OF(TAKE_PHONEMES); m++) {
        current = TAKE_PHONEMES[m];
        speakers[current] = speaker_at(current);
        assert_ok(try_open_speaker(&speakers[current], &models[current]));
    }
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int id = 0; id < SPEAKERS; id++)
        utter_model_close(models[id]);
    return failures;
}
