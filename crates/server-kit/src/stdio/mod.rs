//! Serving one client over standard input and output.

mod line;
mod transport;

use rmcp::service::ServerInitializeError;

use self::transport::Stdio;
use crate::error::Error;
use crate::handler::Handler;

pub(crate) async fn serve(handler: Handler) -> Result<(), Error> {
    let transport = Stdio::new(handler.dispatcher.abandon.clone());
    match rmcp::serve_server(handler, transport).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|e| Error::Client(e.to_string())),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(Error::Client(error.to_string())),
    }
}
