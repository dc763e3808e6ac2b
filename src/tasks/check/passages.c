/* Each passage is about six seconds of everyday words, with no names or numbers. A language has one
 * only if whisper-small transcribes it passably, and in one script. */
#include "tasks/check/passages.h"

#include <string.h>
#include <strings.h>

/* clang-format off */
static const passage PASSAGES[] = {
    { "en", .text = "The weather is good today, so we will walk to the market and buy some fresh bread for the children." },
    { "ar", "الطقس جميل اليوم، ولذلك سنذهب إلى السوق ونشتري الخبز للأطفال.",
            "اَلطَّقْسُ جَمِيلٌ الْيَوْمَ، وَلِذَلِكَ سَنَذْهَبُ إِلَى السُّوقِ وَنَشْتَرِي الْخُبْزَ لِلْأَطْفَالِ." },
    { "bg", .text = "Днес времето е хубаво, затова ще отидем на пазара и ще купим пресен хляб за децата." },
    { "ca", .text = "Avui fa bon temps, així que anirem al mercat i comprarem pa fresc per als nens." },
    { "cs", .text = "Dnes je hezké počasí, proto půjdeme na trh a koupíme čerstvý chléb pro děti." },
    { "da", .text = "Vejret er godt i dag, så vi går en tur til markedet og køber frisk brød til børnene." },
    { "de", .text = "Das Wetter ist heute schön, also gehen wir zum Markt und kaufen frisches Brot für die Kinder." },
    { "el", .text = "Σήμερα ο καιρός είναι καλός, γι' αυτό θα πάμε στην αγορά και θα πάρουμε φρέσκο ψωμί για τα παιδιά." },
    { "es", .text = "Hoy hace buen tiempo, así que vamos a caminar al mercado y comprar pan fresco para los niños." },
    { "fi", .text = "Tänään on kaunis ilma, joten kävelemme torille ja ostamme tuoretta leipää lapsille." },
    { "fr", .text = "Il fait beau aujourd'hui, alors nous allons au marché pour acheter du pain frais pour les enfants." },
    { "hr", .text = "Danas je lijepo vrijeme, pa ćemo otići na tržnicu i kupiti svježi kruh za djecu." },
    { "hu", .text = "Ma szép idő van, ezért elmegyünk a piacra, és friss kenyeret veszünk a gyerekeknek." },
    { "id", .text = "Cuaca hari ini bagus, jadi kami akan berjalan ke pasar dan membeli roti segar untuk anak-anak." },
    { "it", .text = "Oggi il tempo è bello, quindi andiamo al mercato a comprare del pane fresco per i bambini." },
    { "ja", "今日は天気がいいので、子供たちと一緒にパンを買いに行きます。",
            "きょうわ てんきが いいので、こどもたちと いっしょに パンを かいに いきます。" },
    { "ko", .text = "오늘은 날씨가 좋아서 우리는 시장에 가서 아이들에게 줄 빵을 살 것입니다." },
    { "nl", .text = "Het is vandaag mooi weer, dus we lopen naar de markt en kopen vers brood voor de kinderen." },
    { "no", .text = "Det er fint vær i dag, så vi går til markedet og kjøper ferskt brød til barna." },
    { "pl", .text = "Dzisiaj jest ładna pogoda, więc pójdziemy na rynek i kupimy świeży chleb dla dzieci." },
    { "pt", .text = "Hoje o tempo está bom, então vamos caminhar até o mercado e comprar pão fresco para as crianças." },
    { "ro", .text = "Astăzi vremea este frumoasă, așa că mergem la piață și cumpărăm pâine proaspătă pentru copii." },
    { "ru", .text = "Сегодня хорошая погода, поэтому мы пойдём на рынок и купим свежий хлеб для детей." },
    { "sk", .text = "Dnes je pekné počasie, preto pôjdeme na trh a kúpime čerstvý chlieb pre deti." },
    { "sl", .text = "Danes je lepo vreme, zato bomo šli na tržnico in kupili svež kruh za otroke." },
    { "sv", .text = "Det är fint väder i dag, så vi går till torget och köper färskt bröd till barnen." },
    { "tr", .text = "Bugün hava çok güzel, bu yüzden pazara gidip çocuklar için taze ekmek alacağız." },
    { "uk", .text = "Сьогодні гарна погода, тому ми підемо на ринок і купимо свіжий хліб для дітей." },
    { "vi", .text = "Hôm nay thời tiết rất đẹp, nên chúng tôi sẽ đi chợ và mua bánh mì cho các con." },
    /* Whisper writes simplified or traditional characters at will, and these are in both. */
    { "zh", .text = "今天是星期天，我和我的朋友一起去外面吃午餐，大家的心情都很好。" },
};
/* clang-format on */

/* espeak-ng reads digits in every language. */
static const passage COUNTING = { NULL, .text = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10." };

const passage *passage_for(const char *locale)
{
    if (!locale || !*locale) return PASSAGES;
    const size_t length = strcspn(locale, "-_");
    if (length == 2 && strncasecmp(locale, "nb", 2) == 0) locale = "no";
    for (size_t i = 0; length == 2 && i < COUNT_OF(PASSAGES); i++)
        if (strncasecmp(locale, PASSAGES[i].language, 2) == 0) return &PASSAGES[i];
    return &COUNTING;
}
