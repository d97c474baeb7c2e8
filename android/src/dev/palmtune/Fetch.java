package dev.palmtune;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URL;
import java.util.Arrays;
import java.util.Iterator;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.json.JSONException;
import org.json.JSONObject;

/** One GET for the program, which follows redirects itself and so decides where a token goes. */
final class Fetch {
    private static final int PIECE_BYTES = 1 << 18;
    private static final int STALL_MILLISECONDS = 30_000;

    /** Runs `open` and `read`, which wait for the network. */
    final ExecutorService thread = Executors.newSingleThreadExecutor();

    private final String url;
    private final JSONObject headers;
    private final byte[] piece = new byte[PIECE_BYTES];
    private HttpURLConnection connection;
    private InputStream body;

    Fetch(String url, JSONObject headers) {
        this.url = url;
        this.headers = headers;
    }

    JSONObject open() throws IOException, JSONException {
        connection = (HttpURLConnection) new URL(url).openConnection();
        connection.setInstanceFollowRedirects(false);
        connection.setConnectTimeout(STALL_MILLISECONDS);
        connection.setReadTimeout(STALL_MILLISECONDS);
        for (Iterator<String> names = headers.keys(); names.hasNext();) {
            String name = names.next();
            connection.setRequestProperty(name, headers.getString(name));
        }
        int status = connection.getResponseCode();
        body = status < 400 ? connection.getInputStream() : connection.getErrorStream();
        JSONObject received = new JSONObject();
        for (String name : connection.getHeaderFields().keySet())
            if (name != null && name.matches("[!-~]+")) // Null stands for the status line.
                received.put(name, connection.getHeaderField(name));
        return new JSONObject().put("status", status).put("headers", received);
    }

    /** Waits for the first bytes and takes all that have come with them. Empty at the end. */
    byte[] read() throws IOException {
        int size = 0;
        while (body != null && size < piece.length && (size == 0 || body.available() > 0)) {
            int count = body.read(piece, size, piece.length - size);
            if (count < 0)
                break;
            size += count;
        }
        return Arrays.copyOf(piece, size);
    }

    void close() {
        thread.execute(() -> {
            if (connection != null)
                connection.disconnect();
        });
        thread.shutdown();
    }
}
