// A service worker. If a reload finds the server down or stalled, it gives the last copy of the page,
// which says so and keeps trying. Browsers allow this on localhost and over HTTPS.

const PATIENCE_MS = 3000;
const page = registration.scope;
const cache = () => caches.open("refgame");

async function load(request) {
  const fresh = fetch(request).then(async (response) => {
    if (response.ok) await (await cache()).put(page, response.clone());
    return response;
  });
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
  const response = await Promise.race([fresh, late]).catch(() => null);
  if (response && response.status < 500) return response;
  return (await (await cache()).match(page)) ?? fresh;
}

oninstall = (event) => event.waitUntil(Promise.all([load(page), skipWaiting()]));
onfetch = (event) => {
  if (event.request.mode === "navigate" && event.request.url.split(/[?#]/)[0] === page) event.respondWith(load(event.request));
};
